import {
  INVALID_PARAMS,
  isJSONRPCRequest,
  ProtocolError,
  Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { nanoid } from "nanoid";
import type { Conversation } from "../../conversation.js";
import type { Exchange } from "./exchange.js";
import { callResult, listedTool, nextProgress } from "./translate.js";

/** What other APIs call the arguments. The SDK drops fields that it does not know, so the tool would run with none. */
const NOT_ARGUMENTS = ["args", "input", "parameters", "params"];

/**
 * A conversation as an MCP server, for one exchange. Nothing is kept between exchanges, so any node can serve any.
 * @param message The exchange's message, as it was sent.
 */
export function conversationServer(
  conversation: Conversation,
  exchange: Exchange,
  message: unknown,
  maxStructuredBytes: number,
): Server {
  const server = new Server({ name: "toolferry", version: "1" }, { capabilities: { tools: { listChanged: true } } });
  server.setRequestHandler("tools/list", async ({ params }) => {
    if (params?.cursor) throw new ProtocolError(INVALID_PARAMS, "The list has one page, so no cursor is valid.");
    return { tools: (await conversation.tools()).map(listedTool) };
  });
  server.setRequestHandler("tools/call", async ({ params }, context) => {
    const sent = !params.arguments && isJSONRPCRequest(message) ? message.params : undefined;
    const misnamed = NOT_ARGUMENTS.find((key) => sent?.[key] !== undefined);
    if (misnamed) throw new ProtocolError(INVALID_PARAMS, `Give the arguments as "arguments", not "${misnamed}".`);
    // MCP clients all count request ids from the same start, so request ids cannot serve as call ids.
    const call = { id: `mcp_${nanoid()}`, name: params.name, args: params.arguments };
    const outcome = conversation.dispatch(call, { signal: exchange.signal, onProgress: reporter(context, exchange) });
    exchange.call = outcome;
    return callResult(await outcome, maxStructuredBytes);
  });
  return server;
}

function reporter({ mcpReq }: ServerContext, exchange: Exchange): ((update: unknown) => void) | undefined {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return undefined;
  let last: number | undefined;
  return (update) => {
    const next = nextProgress(update, last);
    if (!exchange.admits(next.message?.length)) return;
    last = next.progress;
    mcpReq.notify({ method: "notifications/progress", params: { ...next, progressToken } }).catch(() => exchange.end());
  };
}

/** Calls `notify` when the conversation's tools change, until the exchange ends. */
export function followTools(conversation: Conversation, exchange: Exchange, notify: () => unknown): void {
  exchange.onEnd(conversation.on("toolsChanged", () => exchange.admits() && notify()));
}
