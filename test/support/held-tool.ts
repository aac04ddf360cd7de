import { defineTool } from "toolferry/client";
import { expect } from "vitest";
import { until } from "./pair.js";

/** A tool that returns `output` at once. */
export const answering = (name: string, output: unknown, traits: object = {}) =>
  defineTool({ name, run: () => output, ...traits });

/** A tool whose runs last until the test finishes them. `started(n)` waits for the nth and returns it. */
export function heldTool(name: string, traits: object = {}) {
  const runs: any[] = [];
  const run = (args: unknown, context: unknown) =>
    new Promise((finish, fail) => runs.push({ args, context, finish, fail }));
  const started = async (count = 1) => {
    await until(() => expect(runs.length).toBeGreaterThanOrEqual(count));
    return runs[count - 1];
  };
  return { tool: defineTool({ name, run, ...traits }), runs, started };
}

/** Resolves when a run's handler has been told to stop. */
export const aborted = (run: any) => until(() => expect(run.context.signal.aborted).toBe(true));

/** Every event of this name from now on. */
export function collect(emitter: any, name: string) {
  const events: any[] = [];
  emitter.on(name, (event: unknown) => events.push(event));
  return events;
}
