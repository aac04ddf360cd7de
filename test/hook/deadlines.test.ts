import { getEventListeners } from "node:events";
import { expect, test, vi } from "vitest";
import { rawTool } from "../support/raw-client.js";
import { flush, startHook } from "./start-hook.js";

test.each([
  ["by default", {}, {}, {}, 300_000],
  ["per server", { timeoutMs: 900 }, {}, {}, 900],
  ["per tool", { timeoutMs: 900 }, { timeoutMs: 2000 }, {}, 2000],
  ["per call", { timeoutMs: 900 }, { timeoutMs: 2000 }, { timeoutMs: 5000 }, 5000],
  ["for a question", { timeoutMs: 900 }, { interactive: true }, {}, 3_600_000],
  ["for a question, per call", {}, { interactive: true }, { timeoutMs: 70 }, 70],
])("the timeout %s", async (_, hookOptions, traits, options, ms) => {
  const { hook, listen, dispatch } = startHook(hookOptions);
  const a = listen({ tools: [rawTool("work", traits)] });
  const outcome = dispatch({}, options);
  const [{ ticket, timeoutMs }] = await a.forwards();
  expect(timeoutMs).toBe(ms);
  vi.advanceTimersByTime(ms - 1);
  await flush();
  expect(hook.stats().pendingCalls).toBe(1);
  vi.advanceTimersByTime(1);
  expect(await outcome).toMatchObject({ durationMs: ms, error: { code: "timeout", ran: "maybe", retryable: true } });
  expect((await outcome).text).toMatch(new RegExp(`within ${ms} ms.*may have run`));
  expect(await a.cancels()).toMatchObject([{ ticket, reason: "timeout" }]);
});

test("a signal that has already fired forwards nothing", async () => {
  const { listen, dispatch } = startHook();
  const a = listen();
  expect((await dispatch({}, { signal: AbortSignal.abort() })).error).toMatchObject({ code: "cancelled", ran: "no" });
  expect(await a.forwards()).toEqual([]);
});

test("one signal cancels all the open calls that share it, and is then let go", async () => {
  const { listen, dispatch } = startHook();
  const a = listen();
  const controller = new AbortController();
  const { signal } = controller;
  const outcomes = Promise.all(Array.from({ length: 20 }, (_, i) => dispatch({ id: `c${i}` }, { signal })));
  const [first, ...rest] = await a.forwards();
  a.reply(first, "in time");
  controller.abort();
  expect((await outcomes).map(({ error }) => error?.code)).toEqual([undefined, ...rest.map(() => "cancelled")]);
  expect(await a.cancels()).toMatchObject(rest.map(({ ticket }) => ({ ticket, reason: "cancelled" })));
  expect([getEventListeners(signal, "abort"), vi.getTimerCount()]).toEqual([[], 0]);
});

test.each(["maxPendingCalls", "maxPendingCallsPerConversation"])("%s refuses one more call", async (name) => {
  const { listen, dispatch } = startHook({ limits: { [name]: 1 } });
  listen();
  void dispatch();
  const message = expect.stringContaining(`${name} = 1`);
  expect((await dispatch({ id: "y" })).error).toEqual({ code: "limit_reached", ran: "no", retryable: true, message });
});

test("close() ends what is pending, and refuses what comes after", async () => {
  const { hook, listen, dispatch, forward } = startHook();
  const a = listen();
  const outcome = dispatch();
  forward({ id: "y" });
  a.reply({ callId: "z" }, "early");
  await hook.close();
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  expect((await dispatch()).error).toMatchObject({ code: "unavailable", ran: "no" });
  expect(listen).toThrow("closed");
});
