import { describe, expect, test } from "vitest";
import { startHook } from "./start-hook.js";

test("an id is free once its outcome is delivered, and each forward has its own ticket", async () => {
  const { listen, dispatch } = startHook();
  const a = listen();
  for (let turn = 0; turn < 3; turn++) {
    const outcome = dispatch({ id: "call_0" });
    const forwards = await a.forwards();
    for (const old of forwards.slice(0, turn)) expect(a.reply(old, "stale")).toEqual({ status: "duplicate" });
    a.reply(forwards[turn], turn);
    expect((await outcome).output).toBe(turn);
  }
  const tickets = (await a.forwards()).map(({ ticket }) => ticket);
  const series = tickets[0].split(".")[0];
  expect(tickets).toEqual([`${series}.1`, `${series}.2`, `${series}.3`]);
});

test("a pending id is refused, and the first call is not disturbed", async () => {
  const { listen, dispatch } = startHook();
  const a = listen();
  const first = dispatch();
  for (const options of [{}, { signal: AbortSignal.abort() }]) {
    expect((await dispatch({}, options)).error).toMatchObject({ code: "duplicate_call", ran: "no" });
  }
  expect([(await a.forwards()).length, await a.cancels()]).toEqual([1, []]);
  a.reply({ callId: "x" }, "first");
  expect((await first).output).toBe("first");
});

test.each(["x", "__proto__", "constructor", "\0x"])("two conversations use the id %j at once", async (id) => {
  const { hook, listen } = startHook();
  const [a, b] = [listen({ conversationId: "c1" }), listen({ conversationId: id })];
  const outcomes = Promise.all(["c1", id].map((each) => hook.dispatch(each, { id, name: "work" })));
  const [forward] = await a.forwards();
  b.reply(forward, "wrong");
  expect(hook.stats().pendingCalls).toBe(2);
  b.reply({ callId: id }, "b");
  a.reply(forward, "a");
  expect(await outcomes).toMatchObject([{ output: "a" }, { output: "b" }]);
});

test.each([undefined, null, "", 7, "x".repeat(513)])("a bad id is invalid_call (%#)", async (id: any) => {
  const { hook, listen, dispatch } = startHook();
  const a = listen();
  const outcomes = [dispatch({ id }), hook.dispatch(id, { id: "x", name: "work" }), hook.dispatch("c1", id)];
  for (const { error } of await Promise.all(outcomes)) expect(error).toMatchObject({ code: "invalid_call", ran: "no" });
  expect(await a.forwards()).toEqual([]);
});

describe("with a turnId", () => {
  const T1 = { turnId: "t1" };

  async function finished(options?: object) {
    const started = startHook(options);
    const a = started.listen();
    const outcome = started.dispatch({}, T1);
    a.reply((await a.forwards())[0], { n: 1 });
    return { ...started, a, outcome: await outcome };
  }

  test("the same call joins the running one", async () => {
    const { listen, dispatch } = startHook();
    const a = listen();
    const outcomes = Promise.all([dispatch({}, T1), dispatch({}, T1)]);
    const forwards = await a.forwards();
    expect(forwards).toMatchObject([{ turnId: "t1" }]);
    a.reply(forwards[0], "once");
    expect(await outcomes).toMatchObject([{ output: "once" }, { output: "once" }]);
  });

  test("one that joined can stop waiting without ending the call", async () => {
    const { listen, dispatch } = startHook();
    const a = listen();
    const first = dispatch({}, T1);
    const joined = await dispatch({}, { ...T1, signal: AbortSignal.abort() });
    expect(joined.error).toMatchObject({ code: "cancelled", ran: "maybe" });
    a.reply((await a.forwards())[0], "done");
    expect((await first).output).toBe("done");
  });

  test("the same call gets the recorded outcome, whatever was done to the first copy", async () => {
    const { a, dispatch, outcome } = await finished();
    outcome.output.n = 2;
    a.leave();
    expect((await dispatch({}, T1)).output).toEqual({ n: 1 });
  });

  test("a call that has run is never refused as one that has not", async () => {
    const { dispatch } = await finished({ limits: { maxPendingCalls: 1 } });
    const recorded = { ok: true, output: { n: 1 } };
    expect(await dispatch({}, { ...T1, signal: AbortSignal.abort() })).toMatchObject(recorded);
    const controller = new AbortController();
    const sameId = dispatch({}, { turnId: "t2", signal: controller.signal });
    expect(await dispatch({}, T1)).toMatchObject(recorded);
    controller.abort();
    await sameId;
    void dispatch({ id: "fills-the-limit" });
    expect(await dispatch({}, T1)).toMatchObject(recorded);
  });

  test("the same id in another turn is a new call", async () => {
    const { a, dispatch } = await finished();
    void dispatch({}, { turnId: "t2" });
    expect(await a.forwards()).toHaveLength(2);
  });

  test("the same id with other arguments is refused, running or finished", async () => {
    const { dispatch } = await finished();
    void dispatch({ id: "y" }, T1);
    for (const id of ["x", "y"]) expect((await dispatch({ id, args: { n: 2 } }, T1)).error.code).toBe("invalid_call");
  });

  test("a call that reached nobody is tried anew, and one that may have run is not", async () => {
    const { listen, dispatch } = startHook();
    expect((await dispatch({}, T1)).error.code).toBe("no_listener");
    const [a, b] = [listen(), listen()];
    const outcome = dispatch({}, T1);
    await a.forwards();
    a.leave();
    await outcome;
    expect((await dispatch({}, T1)).error).toMatchObject({ code: "disconnected", ran: "maybe" });
    expect(await b.forwards()).toEqual([]);
  });
});
