import { defineTool as defineAnyTool } from "../base/define-tool.js";
import type { Tool, ToolDefinition } from "../protocol/tool.js";
import type { ServerToolContext } from "./pipeline/context.js";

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
export function defineTool<Args = Record<string, unknown>>(
  definition: ToolDefinition<Args, ServerToolContext>,
): Tool<Args, ServerToolContext> {
  return defineAnyTool(definition);
}
