import { defineTool as defineAnyTool } from "../base/define-tool.js";
import type { Tool, ToolContext, ToolDefinition } from "../protocol/tool.js";
import type { Conversation } from "./conversation.js";

/** What a tool that runs on the server knows of its call. */
export interface ServerToolContext extends ToolContext {
  /**
   * Its conversation, or sub-agent. Calls dispatched through this handle take the whole pipeline, have ids of their
   * own, and are cancelled when this call ends.
   */
  conversation: Conversation;
}

/** A tool that runs on the server. */
export type ServerTool = Tool<unknown, ServerToolContext>;

/**
 * Makes a tool for the server's `tools` option. Its handler can dispatch other tools.
 * @example
 * const test = defineTool({
 *   name: "run_tests",
 *   run: async (_, { conversation }) => (await conversation.dispatch({ id: "1", name: "bash", args })).text,
 * });
 */
export function defineTool<Args = Record<string, unknown>, Result = unknown>(
  definition: ToolDefinition<Args, ServerToolContext, Result>,
): Tool<Args, ServerToolContext> {
  return defineAnyTool(definition);
}
