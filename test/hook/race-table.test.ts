import { describe, expect, test } from "vitest";
import { ENDINGS, flush, startHook } from "./start-hook.js";

const X = { callId: "x" };

describe("dispatch parks, then the reply comes", () => {
  test.each(["with", "without"])("a reply %s its ticket settles it", async (mode) => {
    const { hook, listen, dispatch } = startHook();
    const a = listen();
    const outcome = dispatch({ args: { n: 1 } });
    const [forward] = await a.forwards();
    expect(forward).toMatchObject({ conversationId: "c1", callId: "x", name: "work", args: { n: 1 } });
    expect(hook.stats().pendingCalls).toBe(1);
    expect(a.reply(mode === "with" ? forward : X, "done")).toEqual({ status: "settled" });
    expect(await outcome).toEqual({
      ok: true,
      callId: "x",
      name: "work",
      durationMs: 0,
      output: "done",
      text: "done",
      content: [{ type: "text", text: "done" }],
    });
    expect(hook.stats()).toEqual({ listeners: 1, pendingCalls: 0, earlyReplies: 0 });
  });
});

describe("the reply comes first", () => {
  test("after forward(), dispatch takes it and forwards nothing", async () => {
    const { hook, listen, dispatch, forward } = startHook();
    const a = listen();
    expect(forward()).toBeUndefined();
    a.reply((await a.forwards())[0], "early");
    await flush();
    expect(hook.stats()).toMatchObject({ pendingCalls: 0, earlyReplies: 1 });
    expect(await dispatch()).toMatchObject({ ok: true, output: "early" });
    expect(await a.forwards()).toHaveLength(1);
    expect(hook.stats().earlyReplies).toBe(0);
  });

  test("without a ticket, dispatch takes it and forwards nothing", async () => {
    const { hook, listen, dispatch } = startHook();
    const a = listen();
    expect(a.reply(X, "early")).toEqual({ status: "early" });
    expect(hook.stats().earlyReplies).toBe(1);
    expect(await dispatch()).toMatchObject({ ok: true, output: "early" });
    expect(await a.forwards()).toEqual([]);
    expect(hook.stats().earlyReplies).toBe(0);
  });
});

describe("a second reply is ignored", () => {
  test.each(["with", "without"])("%s a ticket, before and after the outcome is delivered", async (mode) => {
    const { hook, late, listen, dispatch } = startHook();
    const a = listen();
    const outcome = dispatch();
    const [forward] = await a.forwards();
    const address = mode === "with" ? forward : X;
    a.reply(forward, "first");
    expect(a.reply(address, "second")).toEqual({ status: "duplicate" });
    expect((await outcome).output).toBe("first");
    expect(a.reply(address, "third")).toEqual({ status: "duplicate" });
    expect([late, hook.stats().earlyReplies]).toEqual([[], 0]);
  });

  test("when the first is an early reply", async () => {
    const { listen, dispatch } = startHook();
    const a = listen();
    a.reply(X, "first");
    expect(a.reply(X, "second")).toEqual({ status: "duplicate" });
    expect((await dispatch()).output).toBe("first");
  });
});

describe.each(Object.keys(ENDINGS))("a reply after the call ended as %s", (code) => {
  test.each(["with", "without"])("%s a ticket raises lateReply once, and is not kept", async (mode) => {
    const { hook, late, listen, dispatch } = startHook();
    const listener = listen();
    const controller = new AbortController();
    const outcome = dispatch({}, { signal: controller.signal });
    const address = mode === "with" ? (await listener.forwards())[0] : X;
    ENDINGS[code]({ controller, listener });
    expect((await outcome).error).toMatchObject({ code, ran: "maybe" });

    // After a disconnection the reply can only come through a new listener.
    const current = code === "disconnected" ? listen() : listener;
    expect(current.reply(address, "stale")).toEqual({ status: "late" });
    expect(current.reply(address, "stale")).toEqual({ status: "duplicate" });
    expect(late).toMatchObject([{ conversationId: "c1", callId: "x", outcome: { ok: true, output: "stale" } }]);
    expect(hook.stats().earlyReplies).toBe(0);

    const next = dispatch();
    current.reply((await current.forwards()).at(-1), "fresh");
    expect((await next).output).toBe("fresh");
  });

  test("does not settle a later call with that id that is already waiting", async () => {
    const { late, listen, dispatch } = startHook();
    const listener = listen();
    const controller = new AbortController();
    const first = dispatch({}, { signal: controller.signal });
    const [old] = await listener.forwards();
    ENDINGS[code]({ controller, listener });
    await first;
    const current = code === "disconnected" ? listen() : listener;
    const second = dispatch();
    expect(current.reply(old, "stale")).toEqual({ status: "late" });
    current.reply((await current.forwards()).at(-1), "fresh");
    expect([(await second).output, late.length]).toEqual(["fresh", 1]);
  });
});

describe("a reply from a listener that the call was not routed to", () => {
  test.each(["with", "without"])("%s the ticket is refused", async (mode) => {
    const { hook, listen, dispatch } = startHook();
    const [a, b] = [listen(), listen()];
    const outcome = dispatch();
    const [forward] = await a.forwards();
    expect(b.reply(mode === "with" ? forward : X, "wrong")).toMatchObject({ status: "refused", code: "not_asked" });
    expect(hook.stats()).toMatchObject({ pendingCalls: 1, earlyReplies: 0 });
    a.reply(forward, "right");
    expect((await outcome).output).toBe("right");
    expect(await b.forwards()).toEqual([]);
  });

  test("raises no lateReply when it is from another subject", async () => {
    const { late, listen, dispatch } = startHook();
    const [a, b] = [listen({ subject: "ann" }), listen({ subject: "bob" })];
    const outcome = dispatch();
    const [forward] = await a.forwards();
    a.leave();
    await outcome;
    b.reply(forward, "wrong");
    expect(b.reply(X, "wrong")).toMatchObject({ status: "refused", code: "not_asked" });
    expect(late).toEqual([]);
  });
});

describe("the listener leaves", () => {
  test("its waiting calls fail at once, and its unasked early replies are dropped", async () => {
    const { hook, listen, dispatch } = startHook();
    const a = listen();
    const outcomes = Promise.all([dispatch({ id: "y" }), dispatch({ id: "z" })]);
    a.reply(X, "early");
    a.leave();
    const error = { code: "disconnected", ran: "maybe", retryable: true };
    expect(await outcomes).toMatchObject([{ error }, { error }]);
    expect(hook.stats()).toEqual({ listeners: 0, pendingCalls: 0, earlyReplies: 0 });
    expect(a.reply({ callId: "w" }, "early")).toMatchObject({ status: "refused" });
  });

  test("another listener keeps its calls, its early replies and its tools", async () => {
    const { hook, listen, dispatch } = startHook();
    const [a, b] = [listen(), listen()];
    const [onA, onB] = [dispatch({ id: "y" }), dispatch({ id: "z" }, { listener: b.info.id })];
    b.reply(X, "early");
    a.leave();
    a.leave();
    expect((await onA).error.code).toBe("disconnected");
    expect(hook.stats()).toEqual({ listeners: 1, pendingCalls: 1, earlyReplies: 1 });
    expect(hook.isClientTool("c1", "work")).toBe(true);
    const forwards = await b.forwards();
    expect(forwards).toMatchObject([{ callId: "z" }]);
    b.reply(forwards[0], "kept");
    expect([(await onB).output, (await dispatch()).output]).toEqual(["kept", "early"]);
  });

  test("a reply that came just before stands", async () => {
    const { listen, dispatch } = startHook();
    const a = listen();
    const outcome = dispatch();
    a.reply(X, "done");
    a.leave();
    expect((await outcome).output).toBe("done");
  });
});
