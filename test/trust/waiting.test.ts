import { once } from "node:events";
import { defineTool } from "toolferry/client";
import { afterEach, expect, test, vi } from "vitest";
import { until } from "../support/pair.js";
import { notRun, startTrust } from "./start-trust.js";

const MINUTE = 60_000;
afterEach(() => vi.useRealTimers());

/** A call that waits for approval, under fake time. Its tool has a limit of 60 s and never finishes. */
async function startSlow() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date", "performance"] });
  const signals: AbortSignal[] = [];
  const run = (_args, { signal }) => signals.push(signal) && once(signal, "abort");
  const tools = [defineTool({ name: "slow", timeoutMs: MINUTE, run })];
  const trust = await startTrust({ tools, server: { heartbeatMs: 600 * MINUTE } });
  const outcome = trust.call("slow");
  const prompt = await trust.next();
  return { ...trust, signals, outcome, prompt };
}

test("an approval after 54 minutes leaves the tool its 60 s", async () => {
  const { outcome, prompt, signals, server } = await startSlow();
  await vi.advanceTimersByTimeAsync(54 * MINUTE);
  prompt.answer(true);
  await until(() => expect(signals).toHaveLength(1));
  await vi.advanceTimersByTimeAsync(MINUTE - 1);
  expect(server.stats().pendingCalls).toBe(1);
  await vi.advanceTimersByTimeAsync(1);
  expect(await outcome).toMatchObject({ error: { code: "timeout", ran: "maybe" } });
});

test("an approval expires after an hour: the prompt closes, and a late yes runs nothing", async () => {
  const { call, outcome, prompt, signals } = await startSlow();
  await vi.advanceTimersByTimeAsync(60 * MINUTE);
  prompt.answer(true);
  expect(await outcome).toMatchObject(notRun("approval_timeout"));
  await until(() => expect(prompt.signal.aborted).toBe(true));
  await call("read");
  expect(signals).toEqual([]);
});

test.each(["before", "just after"])("a yes %s a cancellation has reached the client runs nothing", async (when) => {
  const { call, next, runs, client } = await startTrust();
  const cancel = new AbortController();
  const outcome = call("write", {}, { signal: cancel.signal });
  const prompt = await next();
  cancel.abort();
  if (when !== "before") await once(prompt.signal, "abort");
  prompt.answer(true);
  expect(await outcome).toMatchObject(notRun("cancelled"));
  await until(() => expect(client.stats().openCalls).toBe(0));
  expect(runs).toEqual([]);
});

test("closing the listener closes the prompt", async () => {
  const { call, next, listener } = await startTrust();
  const outcome = call("write");
  const prompt = await next();
  await listener.close();
  expect(await outcome).toMatchObject(notRun("disconnected"));
  expect(prompt.signal.aborted).toBe(true);
});

/** A pair with a prompt open, whose socket can be cut and kept from coming back. */
async function startAsked(resumeWindowMs: number) {
  let socket;
  let outage: Promise<unknown> | undefined;
  const finishRequest = (request, opened) => {
    socket = opened;
    request.end();
  };
  const connect = { socketOptions: { finishRequest }, token: async () => void (await outage) };
  const trust = await startTrust({ server: { resumeWindowMs }, connect });
  const cancel = new AbortController();
  const outcome = trust.call("write", {}, { signal: cancel.signal });
  const prompt = await trust.next();
  /** Gives a function that ends the outage. */
  const cut = async () => {
    let mend;
    outage = new Promise((resolve) => (mend = resolve));
    socket.terminate();
    await until(() => expect([trust.client.state, trust.server.stats().connections]).toEqual(["reconnecting", 0]));
    return async () => {
      mend();
      await until(() => expect(trust.client.state).toBe("connected"));
    };
  };
  return { ...trust, outcome, prompt, cancel, cut };
}

test.each([0, 50])("a drop that is not resumed within %i ms says that the call did not run", async (windowMs) => {
  const { outcome, prompt, cut, runs } = await startAsked(windowMs);
  const mend = await cut();
  expect(await outcome).toMatchObject(notRun("disconnected"));
  prompt.answer(true);
  await mend();
  await until(() => expect(prompt.signal.aborted).toBe(true));
  expect(runs).toEqual([]);
});

test.each(["during", "after"])("a yes %s an outage that is resumed runs the call once", async (when) => {
  const { outcome, prompt, cut, runs, shown } = await startAsked(MINUTE);
  const mend = await cut();
  if (when === "during") prompt.answer(true);
  await mend();
  prompt.answer(true);
  expect(await outcome).toMatchObject({ ok: true });
  expect([runs.length, shown.length]).toEqual([1, 1]);
});

test("a call that is cancelled during an outage does not run, though the person said yes", async () => {
  const { outcome, prompt, cut, cancel, runs, client } = await startAsked(MINUTE);
  const mend = await cut();
  prompt.answer(true);
  cancel.abort();
  expect(await outcome).toMatchObject(notRun("cancelled"));
  await mend();
  await until(() => expect(client.stats().openCalls).toBe(0));
  expect(runs).toEqual([]);
});

test("a no during an outage arrives after it", async () => {
  const { outcome, prompt, cut } = await startAsked(MINUTE);
  const mend = await cut();
  prompt.answer(false);
  await mend();
  expect(await outcome).toMatchObject(notRun("denied", "refused"));
});
