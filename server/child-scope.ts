import type { ToolSpec } from "../protocol/tool.js";
import type { Scope } from "./hook/call.js";
import type { OfferedTool } from "./hook/catalog.js";

/** Chooses tools: by name, where `*` stands for any characters, or by a test. */
export type ToolFilter = readonly string[] | ((tool: ToolSpec) => boolean);

/** A sub-agent's place below its conversation. */
export class ChildScope implements Scope {
  readonly childId: string;
  readonly #filter: ((tool: ToolSpec) => boolean) | undefined;

  constructor(
    id: string,
    readonly parent: ChildScope | undefined,
    tools: ToolFilter | undefined,
  ) {
    if (id.includes("/")) throw new TypeError('child: id cannot contain "/".');
    this.childId = parent ? `${parent.childId}/${id}` : id;
    this.#filter = tools === undefined ? undefined : compileFilter(tools);
  }

  allows(tool: OfferedTool): boolean {
    return (this.parent?.allows(tool) ?? true) && (this.#filter?.(tool.spec) ?? true);
  }
}

export function compileFilter(filter: ToolFilter): (tool: ToolSpec) => boolean {
  if (typeof filter === "function") return (tool) => filter(tool) === true;
  if (!Array.isArray(filter) || !filter.every((pattern) => typeof pattern === "string")) {
    throw new TypeError("tools must be a list of names or a function.");
  }
  const patterns = [...filter];
  return (tool) => patterns.some((pattern) => matchesName(pattern, tool.name));
}

/** Whether a tool's name fits a pattern in which `*` stands for any characters. */
export function matchesName(pattern: string, name: string): boolean {
  const [first = "", ...rest] = pattern.split("*");
  const last = rest.pop();
  if (last === undefined) return pattern === name;
  if (!name.startsWith(first)) return false;
  let at = first.length;
  for (const part of rest) {
    at = name.indexOf(part, at);
    if (at < 0) return false;
    at += part.length;
  }
  return name.length - last.length >= at && name.endsWith(last);
}
