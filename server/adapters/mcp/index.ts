import { isJSONRPCNotification, isLegacyRequest, readRequestBody } from "@modelcontextprotocol/server";
import { checkDuration, checkFlag, checkKeys, checkRange, isId } from "../../../base/options.js";
import { MAX_ID_LENGTH } from "../../../protocol/limits.js";
import type { Conversation } from "../../conversation.js";
import type { ToolServer } from "../../tool-server.js";
import { conversationServer } from "./conversation-server.js";
import { Exchange } from "./exchange.js";
import { refusal, serveInSession, serveSessionless } from "./revisions.js";
import { Sessions } from "./sessions.js";

/** What {@link mcpHandler} takes. Everything is optional. */
export interface McpHandlerOptions {
  /** Calls and notification streams that are open at once: 10,000 by default. */
  maxOpenRequests?: number;
  /** Calls and notification streams that are open at once in one conversation: 256 by default. */
  maxOpenRequestsPerConversation?: number;
  /** One request's body: 4 MiB by default. */
  maxBodyBytes?: number;
  /** How long a session lasts from `initialize`: 7 days by default. */
  sessionTtlMs?: number;
  /** Whether an `output` that is an object is also sent as `structuredContent`, whole. True by default. */
  structuredOutput?: boolean;
}

/** Serves conversations as MCP servers, over Streamable HTTP. */
export interface McpHandler {
  /** Answers one request to a conversation's endpoint. It authenticates nobody: do that first. */
  fetch(request: Request, conversation: Conversation | string): Promise<Response>;
  /** Cancels the open calls, tells their callers, and ends every stream. Later requests get status 503. */
  close(): Promise<void>;
}

const DEFAULTS: Required<McpHandlerOptions> = {
  maxOpenRequests: 10_000,
  maxOpenRequestsPerConversation: 256,
  maxBodyBytes: 4 * 1024 * 1024,
  sessionTtlMs: 7 * 24 * 3_600_000,
  structuredOutput: true,
};
const METHODS = ["GET", "POST", "DELETE"];

/**
 * Lets any MCP client use a conversation's tools.
 * @example
 * const mcp = mcpHandler(server);
 * app.all("/mcp/:id", requireAgent, (c) => mcp.fetch(c.req.raw, c.req.param("id")));
 */
export function mcpHandler(server: ToolServer, options: McpHandlerOptions = {}): McpHandler {
  if (typeof server?.conversation !== "function") throw new TypeError("mcpHandler takes a createToolServer() server.");
  const settings = readOptions(options);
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
      const mcpServer = conversationServer(conversation, exchange, settings.structuredOutput);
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

function readOptions(options: McpHandlerOptions): Required<McpHandlerOptions> {
  checkKeys("mcpHandler", options, Object.keys(DEFAULTS));
  for (const name of ["maxOpenRequests", "maxOpenRequestsPerConversation", "maxBodyBytes"] as const) {
    checkRange(name, options[name], 1);
  }
  checkDuration("sessionTtlMs", options.sessionTtlMs);
  checkFlag("structuredOutput", options.structuredOutput);
  return { ...DEFAULTS, ...Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) };
}

/** The one message in a POST, or the response that refuses it. */
async function readMessage(request: Request, maxBytes: number): Promise<unknown> {
  let message: unknown;
  try {
    const body = await readRequestBody(request, maxBytes);
    if (body.tooLarge) return refusal(413, `The body is over the limit (maxBodyBytes = ${maxBytes}).`);
    message = JSON.parse(body.text);
  } catch {
    return refusal(400, "The body is not JSON.", -32700);
  }
  return Array.isArray(message) ? refusal(400, "Send one message in each request, not a batch.", -32600) : message;
}
