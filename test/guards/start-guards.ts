import { defineTool, ToolError } from "toolferry/client";
import { createTestPair } from "toolferry/testing";
import { expect, onTestFinished, vi } from "vitest";

/**
 * A real server and client under fake time. `call` gives each call arguments of its own unless it is given some, and
 * neither it nor `batch` moves the clock. When the test ends, no timer may remain.
 */
export async function startFaked(server: any, tools: any[] = [], listen: any = {}, client: any = {}) {
  vi.useFakeTimers();
  const pair = await createTestPair({ server, tools, listen, client });
  onTestFinished(async () => {
    await pair.close();
    const timers = vi.getTimerCount();
    vi.useRealTimers();
    vi.restoreAllMocks();
    expect(timers).toBe(0);
  });
  let calls = 0;
  const callOn =
    (conversation: any) =>
    (name: string, args?: unknown, options?: any): Promise<any> =>
      conversation.dispatch({ id: `call_${++calls}`, name, args: args ?? { unique: calls } }, options);
  const batch = (names: string[], options?: any): Promise<any[]> =>
    pair.conversation.dispatchBatch(
      names.map((name) => ({ name })),
      options,
    );
  /** A second tenant with the same tools. */
  const neighbour = async () => {
    await pair.addClient({ conversationId: "neighbour", tools, listen });
    return callOn(pair.server.conversation("neighbour"));
  };
  return { ...pair, call: callOn(pair.conversation), callOn, batch, neighbour };
}

/** A tool that notes when it is run and then does whatever `does` is at that moment. */
export function scripted(name: string, does: (...given: any[]) => unknown = () => "fine", traits: object = {}) {
  const script = { does, times: [] as number[], tool: undefined as any };
  const run = (args: unknown, context: unknown) => {
    script.times.push(Date.now());
    return script.does(args, context);
  };
  script.tool = defineTool({ name, effect: "read", run, ...traits });
  return script;
}

export const throws =
  (details: object = {}) =>
  () => {
    throw new ToolError("It broke.", details);
  };
export const hangs = () => new Promise(() => {});
export const takes = (ms: number) => () => new Promise((resolve) => setTimeout(resolve, ms, "fine"));
export const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);
export const codeOf = (outcome: any) => outcome.error?.code ?? "ok";

/** The outcome of a call that needs `ms` to pass. */
export async function after<T>(ms: number, pending: Promise<T>): Promise<T> {
  await pass(ms);
  return pending;
}

/** The outcomes of `count` calls, made one after another. */
export async function repeat(count: number, call: () => Promise<any>) {
  const outcomes = [];
  while (outcomes.length < count) outcomes.push(await call());
  return outcomes;
}
