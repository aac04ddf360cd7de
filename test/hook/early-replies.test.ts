import { describe, expect, test, vi } from "vitest";
import { rawTool } from "../support/raw-client.js";
import { startHook } from "./start-hook.js";

const X = { callId: "x" };

describe("an unasked early reply is not used, nor kept for the next call with its id", () => {
  test.each([
    ["unknown_tool", { name: "other" }, {}],
    ["invalid_arguments", { args: "{" }, {}],
    ["cancelled", {}, { signal: AbortSignal.abort() }],
    ["invalid_call", {}, { turnId: "" }],
  ])("when its call fails as %s", async (code, call, options) => {
    const { hook, listen, dispatch } = startHook();
    const a = listen();
    a.reply(X, "stale");
    expect((await dispatch(call, options)).error.code).toBe(code);
    expect(hook.stats().earlyReplies).toBe(0);
    void dispatch();
    expect(await a.forwards()).toHaveLength(1);
  });

  test("when its call goes to another listener", async () => {
    const { hook, listen, dispatch } = startHook();
    const [a, b] = [listen(), listen()];
    b.reply(X, "from b");
    const outcome = dispatch();
    a.reply((await a.forwards())[0], "from a");
    expect((await outcome).output).toBe("from a");
    expect(hook.stats().earlyReplies).toBe(0);
  });
});

test("a reply to a call that was cancelled before it began is late", async () => {
  const { hook, listen, dispatch } = startHook();
  const a = listen();
  await dispatch({}, { signal: AbortSignal.abort() });
  expect(a.reply(X, "stale")).toEqual({ status: "late" });
  expect(hook.stats().earlyReplies).toBe(0);
});

test("an early failure is the call's failure", async () => {
  const { listen, dispatch } = startHook();
  listen().reply(X, "No such file.", { isError: true });
  expect((await dispatch()).error).toMatchObject({ code: "tool_error", message: "No such file.", ran: "yes" });
});

test("a listener with no tools cannot leave one", () => {
  const { listen } = startHook();
  expect(listen({ tools: [] }).reply(X, 1)).toMatchObject({ status: "refused", code: "not_asked" });
});

test("a listener that was not shown an open question cannot answer it", async () => {
  const { listen, dispatch } = startHook();
  listen({ tools: [rawTool("ask", { interactive: true })] });
  const other = listen();
  void dispatch({ name: "ask" });
  expect(other.reply(X, "yes")).toMatchObject({ status: "refused", code: "not_asked" });
});

describe("a reply without a ticket", () => {
  test("counts only for the listener's first use of the id", async () => {
    const { listen, dispatch } = startHook();
    const a = listen();
    const first = dispatch();
    a.reply(X, 1);
    await first;
    const second = dispatch();
    expect(a.reply(X, 1)).toMatchObject({ status: "refused", code: "ticket_required" });
    a.reply((await a.forwards())[1], 2);
    expect((await second).output).toBe(2);
  });

  test("is refused once the set of used ids is full, and tickets still work", async () => {
    const { listen, dispatch } = startHook({ limits: { maxUsedCallIds: 2 } });
    const a = listen();
    const outcomes = Promise.all(["p", "q", "r"].map((id) => dispatch({ id })));
    const refusal = { code: "ticket_required", message: expect.stringContaining("maxUsedCallIds = 2") };
    expect(a.reply({ callId: "r" }, 0)).toMatchObject(refusal);
    expect(a.reply({ callId: "unasked" }, 0)).toMatchObject(refusal);
    for (const forward of await a.forwards()) a.reply(forward, forward.callId);
    expect((await outcomes).map(({ output }) => output)).toEqual(["p", "q", "r"]);
  });
});

describe("early replies are bounded", () => {
  test.each([
    ["maxEarlyReplies", 1],
    ["maxEarlyReplyBytes", 1500],
  ])("by %s, and collecting one makes room", async (name, limit) => {
    const { listen, dispatch } = startHook({ limits: { [name]: limit } });
    const a = listen();
    const output = "a".repeat(1000);
    a.reply(X, output);
    const message = expect.stringContaining(`${name} = ${limit}`);
    expect(a.reply({ callId: "y" }, output)).toMatchObject({ code: "limit_reached", message });
    expect((await dispatch()).output).toBe(output);
    expect(a.reply({ callId: "y" }, output)).toEqual({ status: "early" });
  });

  test("by age", async () => {
    const { hook, listen, dispatch } = startHook();
    const a = listen();
    a.reply(X, "old");
    vi.advanceTimersByTime(299_999);
    expect(hook.stats().earlyReplies).toBe(1);
    vi.advanceTimersByTime(1);
    expect(hook.stats().earlyReplies).toBe(0);
    void dispatch();
    expect(await a.forwards()).toHaveLength(1);
  });
});
