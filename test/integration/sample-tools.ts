import { defineTool } from "toolferry/client";

/** A tool that takes any object. */
export const toolOf = (name: string, run: (args: any, context: any) => unknown, traits: object = {}) =>
  defineTool({ name, run, ...traits });

export const echo = toolOf("echo", (args) => args);

/** A tool whose calls wait until the test settles them. `runs` has each one's arguments, context and `resolve`. */
export function heldTool(name = "hold", traits: object = {}) {
  const runs: any[] = [];
  const run = (args: unknown, context: unknown) => new Promise((resolve) => runs.push({ args, context, resolve }));
  return { tool: toolOf(name, run, traits), runs };
}
