import type { ToolSpec } from "../../protocol/tool.js";
import type { NameTest } from "./policy/rules.js";

/** Chooses tools: by name, where `*` stands for any characters, or by a test. */
export type ToolFilter = readonly string[] | ((tool: ToolSpec) => boolean);

export function compileFilter(filter: ToolFilter, fits: NameTest): (tool: ToolSpec) => boolean {
  if (typeof filter === "function") return (tool) => filter(tool) === true;
  if (!Array.isArray(filter) || !filter.every((pattern) => typeof pattern === "string")) {
    throw new TypeError("tools must be a list of names or a function.");
  }
  return (tool) => filter.some((pattern) => fits(pattern, tool.name));
}

/** Whether a tool's name fits a pattern in which `*` stands for any characters. */
export function matchesName(pattern: string, name: string): boolean {
  if (!pattern.includes("*")) return pattern === name;
  const [first = "", ...rest] = pattern.split("*");
  const last = rest.pop() ?? "";
  if (!name.startsWith(first)) return false;
  let at = first.length;
  for (const part of rest) {
    at = name.indexOf(part, at);
    if (at < 0) return false;
    at += part.length;
  }
  return name.length - last.length >= at && name.endsWith(last);
}
