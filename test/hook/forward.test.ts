import { expect, test, vi } from "vitest";
import { rawTool } from "../support/raw-client.js";
import { flush, startHook } from "./start-hook.js";

test("the outcome outlives its listener, and is collected once", async () => {
  const { listen, dispatch, forward } = startHook();
  const a = listen();
  forward({ args: { a: 1, b: 2 } });
  a.reply((await a.forwards())[0], "kept");
  a.leave();
  await flush();
  expect((await dispatch({ args: '{"b":2,"a":1}' })).output).toBe("kept");
  expect((await dispatch({ args: { a: 1, b: 2 } })).error.code).toBe("no_listener");
});

test("a failure that may have had effects is collected, not run again", async () => {
  const { listen, dispatch, forward } = startHook();
  const [a, b] = [listen(), listen()];
  forward();
  a.leave();
  await flush();
  expect((await dispatch()).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  expect(await b.forwards()).toEqual([]);
});

test("a call that found nobody is tried by the dispatch that comes for it", async () => {
  const { listen, dispatch, forward } = startHook();
  forward();
  await flush();
  const a = listen();
  void dispatch();
  expect(await a.forwards()).toHaveLength(1);
});

test.each([
  ["name", { name: "other" }, {}],
  ["arguments", { args: { n: 2 } }, {}],
  ["turnId", {}, { turnId: "t1" }],
])("a dispatch that differs in its %s discards it", async (_, call, options) => {
  const { hook, listen, dispatch, forward } = startHook();
  const a = listen({ tools: [rawTool("work"), rawTool("other")] });
  forward();
  expect((await dispatch(call, options)).error.code).toBe("duplicate_call");
  a.reply((await a.forwards())[0], "forwarded");
  await flush();
  const outcome = dispatch(call, options);
  expect(hook.stats().earlyReplies).toBe(0);
  a.reply((await a.forwards())[1], "own");
  expect((await outcome).output).toBe("own");
});

test("forwarding the same call again starts nothing, running or finished", async () => {
  const { listen, forward } = startHook();
  const a = listen();
  expect([forward(), forward()]).toEqual([undefined, undefined]);
  expect(forward({ args: { n: 1 } }).error.code).toBe("duplicate_call");
  a.reply((await a.forwards())[0], 1);
  await flush();
  expect(forward()).toBeUndefined();
  expect(await a.forwards()).toHaveLength(1);
});

test("a dispatch joins a call that is still running, and gets its progress", async () => {
  const { hook, listen, dispatch, forward } = startHook();
  const a = listen();
  const onProgress = vi.fn();
  forward();
  const outcome = dispatch({}, { onProgress });
  expect((await dispatch()).error.code).toBe("duplicate_call");
  const forwards = await a.forwards();
  hook.progress(a.info, forwards[0].ticket, "half");
  a.reply(forwards[0], "done");
  expect([(await outcome).output, forwards.length, onProgress.mock.calls]).toEqual(["done", 1, [["half"]]]);
  expect(hook.stats().earlyReplies).toBe(0);
});

test.each(["timeout", "cancelled"])("the dispatch that joins can end the call as %s", async (code) => {
  const { listen, dispatch, forward } = startHook();
  const a = listen();
  const controller = new AbortController();
  forward();
  const outcome = dispatch({}, { timeoutMs: 50, signal: controller.signal });
  if (code === "timeout") vi.advanceTimersByTime(50);
  else controller.abort();
  expect((await outcome).error).toMatchObject({ code, ran: "maybe" });
  expect(await a.cancels()).toMatchObject([{ reason: code }]);
});

test.each([
  ["earlyReplyTtlMs", 10],
  ["maxEarlyReplyBytes", 10],
])("an outcome lost to %s is reported, and its call is not run again", async (name, limit) => {
  const { hook, listen, dispatch, forward } = startHook({ limits: { [name]: limit } });
  const a = listen();
  forward();
  a.reply((await a.forwards())[0], "done");
  await flush();
  vi.advanceTimersByTime(10);
  expect(hook.stats().earlyReplies).toBe(0);
  const message = expect.stringContaining(name);
  expect((await dispatch()).error).toEqual({ code: "unavailable", ran: "yes", retryable: false, message });
  expect(await a.forwards()).toHaveLength(1);
});

test("it starts nothing when there is no room for another outcome", async () => {
  const { listen, forward } = startHook({ limits: { maxEarlyReplies: 1 } });
  const a = listen();
  a.reply({ callId: "y" }, 1);
  expect(forward().error).toMatchObject({ code: "limit_reached", ran: "no" });
  expect(await a.forwards()).toEqual([]);
});
