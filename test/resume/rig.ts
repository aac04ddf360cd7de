import { defineTool } from "toolferry/client";
import { createTestPair } from "toolferry/testing";
import { expect, onTestFinished, vi } from "vitest";

export const WINDOW_MS = 120_000;
export const SECRET = "0123456789abcdef0123456789abcdef";

export const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);

/** The next such event that `fits`. */
export function next(emitter: any, name: string, fits: (event: any) => boolean = () => true): Promise<any> {
  return new Promise((resolve) => {
    const off = emitter.on(name, (event) => {
      if (!fits(event)) return;
      off();
      resolve(event);
    });
  });
}

export const nextState = (client: any, state: string) => next(client, "state", (event) => event.state === state);

/** Every such event from now on. */
export function record(emitter: any, name: string): any[] {
  const events = [];
  emitter.on(name, (event) => events.push(event));
  return events;
}

/** A tool whose every run is noted, and lasts until the test finishes it. */
export function heldTool(name: string, definition: any = {}) {
  const runs: { args: any; signal: AbortSignal; finish(output?: unknown): void }[] = [];
  const run = (args, { signal }) =>
    new Promise((finish, fail) => {
      runs.push({ args, signal, finish });
      signal.addEventListener("abort", () => fail(signal.reason));
    });
  return { runs, tool: defineTool({ name, input: { type: "object" }, run, ...definition }) };
}

/** An in-memory pair with a resume window, on a fake clock, which must leave no timer or entry when it closes. */
export async function startRig({ server, tools = [], ...options }: any = {}) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const write = heldTool("write");
  const pair = await createTestPair({
    server: { resumeWindowMs: WINDOW_MS, ...server },
    tools: [write.tool, ...tools],
    ...options,
  });
  onTestFinished(async () => {
    await pair.close();
    expect(vi.getTimerCount()).toBe(0);
    expect(pair.server.stats()).toEqual({ connections: 0, listeners: 0, pendingCalls: 0, earlyReplies: 0 });
  });
  let calls = 0;
  const call = (name = "write", args: unknown = {}, dispatchOptions?: any): Promise<any> =>
    pair.conversation.dispatch({ id: `call_${++calls}`, name, args }, dispatchOptions);
  return {
    ...pair,
    call,
    runs: write.runs,
    /** Dispatches `write`, and lets it reach its handler. */
    async start(args?: unknown, dispatchOptions?: any) {
      const outcome = call("write", args, dispatchOptions);
      await pass(50);
      return { outcome, run: write.runs.at(-1) };
    },
    /** Ends any outage, and waits for the client's next attempt to succeed. */
    async comeBack() {
      const connected = nextState(pair.client, "connected");
      pair.network.restore();
      await tickUntil(connected);
      return connected;
    },
  };
}

const realSetTimeout = setTimeout;

/** Moves the fake clock on in small steps, leaving room for real work such as checking a token, until `promise` settles. */
export async function tickUntil<T>(promise: Promise<T>): Promise<T> {
  let settled = false;
  const done = () => {
    settled = true;
  };
  promise.then(done, done);
  for (let step = 0; !settled; step++) {
    if (step > 5000) throw new Error("It did not happen.");
    await pass(20);
    await new Promise((resolve) => realSetTimeout(resolve, 0));
  }
  return promise;
}
