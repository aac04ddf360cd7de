import { checkFunction, checkKeys, checkList } from "../base/options.js";
import type { Tool, ToolDeclaration } from "../protocol/tool.js";
import type { CallHooks } from "./pipeline/hooks/call-hooks.js";
import type { ServerToolContext } from "./server-tool.js";

/** Your own additions to the pipeline. Each set runs in the order in which it was added. */
export interface Hooks extends CallHooks {
  /** Server tools that come with it. */
  tools?: readonly Tool<unknown, ServerToolContext>[];
  /** Client tools that it pins. */
  clientTools?: readonly ToolDeclaration[];

  /** The conversation's `forget()` was called: drop whatever is held for it. */
  forget?(conversationId: string): void;
  /** The server is closing. */
  close?(): unknown;
}

export function checkHooks(hooks: Hooks): void {
  const methods = ["offer", "beforeCall", "afterCall", "aroundCall", "forget", "close"] as const;
  const known = ["name", "tools", "clientTools", ...methods];
  if (typeof hooks === "function") throw new TypeError("hooks must be an object, not a function. Call it first.");
  // A set of hooks may have methods of its own for the application, so it is refused only if it has no known key.
  if (!known.some((key) => key in (hooks ?? {}))) checkKeys("hooks", hooks, known);
  for (const key of Object.keys(hooks))
    if (/^(before|after|around|on[A-Z])/.test(key)) checkKeys("hooks", { [key]: 1 }, known);
  checkList("hooks.tools", hooks.tools);
  checkList("hooks.clientTools", hooks.clientTools);
  for (const method of methods) {
    checkFunction(`hooks.${method}`, hooks[method]);
  }
}
