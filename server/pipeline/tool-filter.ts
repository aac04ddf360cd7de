import type { NameTest } from "../../base/rules/match.js";
import type { ToolSpec } from "../../protocol/tool.js";

/** Chooses tools: by name, where `*` stands for any characters, or by a test. */
export type ToolFilter = readonly string[] | ((tool: ToolSpec) => boolean);

export function compileFilter(filter: ToolFilter, fits: NameTest): (tool: ToolSpec) => boolean {
  if (typeof filter === "function") return (tool) => filter(tool) === true;
  if (!Array.isArray(filter) || !filter.every((pattern) => typeof pattern === "string")) {
    throw new TypeError("tools must be a list of names or a function.");
  }
  return (tool) => filter.some((pattern) => fits(pattern, tool.name));
}
