import {
  createMcpHandler,
  isJSONRPCNotification,
  isJSONRPCRequest,
  type Server,
  SUPPORTED_PROTOCOL_VERSIONS,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import type { Conversation } from "../../conversation.js";
import { followTools } from "./conversation-server.js";
import type { Exchange } from "./exchange.js";
import type { Sessions } from "./sessions.js";

/** A request that has passed the handler's checks and limits. */
export interface Admitted {
  request: Request;
  /** The body of a POST. */
  message: unknown;
  conversation: Conversation;
  exchange: Exchange;
  server: Server;
}

export function refusal(status: number, message: string, code = -32000, headers?: HeadersInit): Response {
  return Response.json({ jsonrpc: "2.0", id: null, error: { code, message } }, { status, headers });
}

/** Revision 2026-07-28: each request stands alone, and closing its stream cancels it. */
export function serveSessionless({ request, message, conversation, exchange, server }: Admitted): Promise<Response> {
  const method = isJSONRPCRequest(message) ? message.method : undefined;
  // A call may wait an hour for a person, and only a stream can be kept alive meanwhile.
  const responseMode = method === "tools/call" ? "sse" : "auto";
  const handler = createMcpHandler(() => server, { legacy: "reject", responseMode });
  if (method === "subscriptions/listen") followTools(conversation, exchange, () => handler.notify.toolsChanged());
  // Closing the handler ends only the requests that it has begun to serve, so it is closed again after the response.
  const response = handler.fetch(request, { parsedBody: message });
  const close = (): Promise<void> => handler.close();
  exchange.onEnd(() => close().then(() => response.then(close, close)));
  return response;
}

/** Revisions up to 2025-11-25: `initialize` starts a session, a GET follows changes, and a notification cancels. */
export async function serveInSession(admitted: Admitted, sessions: Sessions): Promise<Response> {
  const { request, message, conversation, exchange, server } = admitted;
  const call = isJSONRPCRequest(message) ? message : undefined;
  const starts = call?.method === "initialize";
  const session = starts ? null : request.headers.get("mcp-session-id");
  if (session === null) {
    if (request.method !== "POST") return refusal(400, `A ${request.method} needs the Mcp-Session-Id header.`);
  } else {
    const remainingMs = sessions.remainingMs(session, conversation.id);
    if (!remainingMs) return refusal(404, "This conversation has no such session, or it is over. Initialize.", -32001);
    // The SDK checks the revision too, but only after this request would have ended a stream, a call or the session.
    const revision = request.headers.get("mcp-protocol-version");
    if (revision !== null && !SUPPORTED_PROTOCOL_VERSIONS.includes(revision)) {
      return refusal(400, `A session's MCP-Protocol-Version is one of ${SUPPORTED_PROTOCOL_VERSIONS.join(", ")}.`);
    }
    if (request.method === "DELETE") {
      sessions.delete(session);
      return new Response(null, { status: 204 });
    }
    if (request.method === "GET") {
      // A new GET replaces the session's earlier stream, even if that stream's disconnection has not been noticed yet.
      sessions.cancel(session, undefined);
      const expiry = setTimeout(() => exchange.end(), remainingMs);
      exchange.onEnd(() => clearTimeout(expiry));
    }
    if (call || request.method === "GET") sessions.join(session, exchange, call?.id);
    else if (isJSONRPCNotification(message) && message.method === "notifications/cancelled") {
      const id = message.params?.requestId;
      if (typeof id === "string" || typeof id === "number") sessions.cancel(session, id);
    }
  }
  const transport = new WebStandardStreamableHTTPServerTransport();
  await server.connect(transport);
  exchange.onEnd(() => server.close());
  if (request.method === "GET") followTools(conversation, exchange, () => server.sendToolListChanged());
  const response = await transport.handleRequest(request, { parsedBody: message });
  if (starts && response.ok) response.headers.set("mcp-session-id", sessions.mint(conversation.id));
  return response;
}
