import { isJSONRPCNotification, isLegacyRequest } from "@modelcontextprotocol/server";
import { isId } from "../../../base/options.js";
import { ToolferryError } from "../../../protocol/errors.js";
import { MAX_ID_LENGTH } from "../../../protocol/limits.js";
import type { Conversation } from "../../conversation.js";
import type { ToolServer } from "../../tool-server.js";
import { requestText } from "../request-text.js";
import { conversationServer } from "./conversation-server.js";
import { Exchange } from "./exchange.js";
import { type McpHandlerOptions, readMcpOptions } from "./options.js";
import { originCheck } from "./origin.js";
import { refusal, serveInSession, serveSessionless } from "./revisions.js";
import { Sessions } from "./sessions.js";

export type { McpHandlerOptions } from "./options.js";

/** Serves conversations as MCP servers, over Streamable HTTP. */
export interface McpHandler {
  /** Answers one request to a conversation's endpoint. It authenticates nobody: do that first. */
  fetch(request: Request, conversation: Conversation | string): Promise<Response>;
  /** Cancels the open calls, tells their callers, and ends every stream. Later requests get status 503. */
  close(): Promise<void>;
}

const METHODS = ["GET", "POST", "DELETE"];

/**
 * Lets any MCP client use a conversation's tools.
 *
 * A tool's `effect`, `idempotent` and `outbound` become MCP's annotations, and no `outputSchema` is listed. Each request
 * gets a call id of its own, which is in the result's `_meta["toolferry/callId"]`. Where `maxStructuredBytes` leaves an
 * output out, `_meta["toolferry/omittedBytes"]` gives its size. A progress update `{ progress, total?, message? }` passes
 * as it is while `progress` grows; any other update is counted, and becomes the `message`. A reader who is 1 MiB behind
 * loses notifications, never a result.
 *
 * Refused are JSON-RPC batches, a body that is not UTF-8, a `cursor`, and a call with `args`, `input`, `parameters` or
 * `params` in place of `arguments`.
 * @example
 * const mcp = mcpHandler(server);
 * app.all("/mcp/:id", requireAgent, (c) => mcp.fetch(c.req.raw, c.req.param("id")));
 */
export function mcpHandler(server: ToolServer, options: McpHandlerOptions = {}): McpHandler {
  if (typeof server?.conversation !== "function") throw new TypeError("mcpHandler takes a createToolServer() server.");
  const settings = readMcpOptions("mcpHandler", options);
  const refuseOrigin = originCheck(server, settings.allowedOrigins);
  const sessions = new Sessions(settings.sessionTtlMs);
  const open = new Set<Exchange>();
  const counts = new Map<string, number>();
  let closed = false;

  function limitReached(id: string): "maxOpenRequests" | "maxOpenRequestsPerConversation" | undefined {
    if (open.size >= settings.maxOpenRequests) return "maxOpenRequests";
    if ((counts.get(id) ?? 0) >= settings.maxOpenRequestsPerConversation) return "maxOpenRequestsPerConversation";
    return undefined;
  }

  function begin(id: string): Exchange {
    const exchange = new Exchange();
    open.add(exchange);
    counts.set(id, (counts.get(id) ?? 0) + 1);
    exchange.onEnd(() => {
      open.delete(exchange);
      const left = (counts.get(id) ?? 1) - 1;
      if (left > 0) counts.set(id, left);
      else counts.delete(id);
    });
    return exchange;
  }

  return {
    async fetch(request, given) {
      const foreign = refuseOrigin(request);
      if (foreign) return foreign;
      const conversation = typeof given === "string" ? server.conversation(given) : given;
      if (!isId(conversation?.id)) return refusal(400, `A conversation id has 1 to ${MAX_ID_LENGTH} characters.`);
      const allow = METHODS.join(", ");
      if (!METHODS.includes(request.method)) return refusal(405, `The methods are ${allow}.`, undefined, { allow });
      const message = request.method === "POST" ? await readMessage(request, settings.maxBodyBytes) : undefined;
      if (message instanceof Response) return message;
      const inSession = await isLegacyRequest(request, message);
      if (closed) return refusal(503, "The MCP endpoint has closed.");
      // A client at the limit must still be able to cancel.
      const limit =
        request.method === "DELETE" || isJSONRPCNotification(message) ? null : limitReached(conversation.id);
      if (limit) {
        const text = `Too many requests are open (${limit} = ${settings[limit]}). Nothing ran.`;
        return refusal(429, text, undefined, { "retry-after": "1" });
      }
      const exchange = begin(conversation.id);
      const mcpServer = conversationServer(
        conversation,
        exchange,
        message,
        settings.structuredOutput ? settings.maxStructuredBytes : 0,
      );
      const admitted = { request, message, conversation, exchange, server: mcpServer };
      return exchange.serve(request, () =>
        inSession ? serveInSession(admitted, sessions) : serveSessionless(admitted),
      );
    },
    async close() {
      closed = true;
      await Promise.all(Array.from(open, (exchange) => exchange.finish()));
    },
  };
}

/** The one message in a POST, or the response that refuses it. */
async function readMessage(request: Request, maxBytes: number): Promise<unknown> {
  let message: unknown;
  try {
    message = JSON.parse(await requestText(request, maxBytes));
  } catch (error) {
    if (!(error instanceof ToolferryError)) return refusal(400, "The body is not JSON.", -32700);
    return error.code === "too_large" ? refusal(413, error.message) : refusal(400, error.message, -32700);
  }
  return Array.isArray(message) ? refusal(400, "Send one message in each request, not a batch.", -32600) : message;
}
