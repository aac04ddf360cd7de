import { describe, expect, test, vi } from "vitest";
import { CODECS, startPair, startServer, until } from "../support/pair.js";
import { echo, heldTool, toolOf } from "./sample-tools.js";

describe.each(CODECS)("over %s", (codec) => {
  test("handlers run at once, and each result finds its call whatever the order", async () => {
    const { tool, runs } = heldTool();
    const { call, client } = await startPair({ codec, tools: [tool] });
    const numbers = Array.from({ length: 200 }, (_, n) => n);
    const outcomes = Promise.all(numbers.map((n) => call("hold", { n })));
    await until(() => expect(runs).toHaveLength(200));
    for (const { args, resolve } of runs.reverse()) resolve(args.n);
    expect((await outcomes).map(({ output }) => output)).toEqual(numbers);
    expect(client.stats().openCalls).toBe(0);
  });

  test("one socket serves many conversations, which use the same call id", async () => {
    const { server, join } = await startServer();
    const client = await join({ codec });
    const who = toolOf("who", (_, { conversationId, callId, turnId }) => [conversationId, callId, turnId]);
    const ids = ["a", "__proto__", "0", "a/b"];
    const listeners = await Promise.all(ids.map((id) => client.listen(id, { tools: [who] })));
    const ask = (id: string) => server.conversation(id).dispatch({ id: "x", name: "who" }, { turnId: "t" });
    expect(server.stats()).toMatchObject({ connections: 1, listeners: 4 });
    await listeners[0].close();
    const [closed, ...open] = await Promise.all(ids.map(ask));
    expect(closed.error).toMatchObject({ code: "no_listener", ran: "no", retryable: true });
    expect(open.map(({ output }) => output)).toEqual(ids.slice(1).map((id) => [id, "x", "t"]));
  });

  test("progress comes in order before the outcome, and a bad update or callback harms nothing", async () => {
    const work = toolOf("work", (_, { progress }) => {
      for (const update of ["one", 1n, { n: 2 }]) progress(update);
      return "done";
    });
    const { call } = await startPair({ codec, tools: [work] });
    const onProgress = vi.fn(() => JSON.parse(""));
    expect((await call("work", {}, { onProgress })).output).toBe("done");
    expect(onProgress.mock.calls).toEqual([["one"], [{ n: 2 }]]);
  });

  test("cancelling fires the handler's signal, keeps partial output, and makes the result late", async () => {
    const { tool, runs } = heldTool();
    const { call, conversation } = await startPair({ codec, tools: [tool] });
    const [controller, onLate] = [new AbortController(), vi.fn()];
    conversation.on("lateReply", onLate);
    const outcome = call("hold", {}, { signal: controller.signal, onProgress: () => controller.abort() });
    await until(() => expect(runs).toHaveLength(1));
    runs[0].context.progress("so far", { partial: true });
    expect(await outcome).toMatchObject({ output: "so far", error: { code: "cancelled", ran: "maybe" } });
    await until(() => expect(runs[0].context.signal.reason?.name).toBe("AbortError"));
    runs[0].resolve("too late");
    await until(() => expect(onLate.mock.calls).toMatchObject([[{ outcome: { output: "too late" } }]]));
  });

  test("a timeout fires the handler's signal", async () => {
    const { tool, runs } = heldTool();
    const { call } = await startPair({ codec, tools: [tool] });
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    try {
      const outcome = call("hold");
      await until(() => expect(runs).toHaveLength(1));
      vi.advanceTimersByTime(300_000);
      expect((await outcome).error).toMatchObject({ code: "timeout", ran: "maybe" });
    } finally {
      vi.useRealTimers();
    }
    await until(() => expect(runs[0].context.signal.reason?.name).toBe("TimeoutError"));
  });

  test("a call cancelled before its forward has left did not run", async () => {
    const { tool, runs } = heldTool();
    const { call } = await startPair({ codec, tools: [tool, echo] });
    const controller = new AbortController();
    // A call that is alone leaves at once; one in company waits for the end of the turn.
    const first = call("echo");
    const outcome = call("hold", {}, { signal: controller.signal });
    controller.abort();
    expect((await outcome).error).toMatchObject({ code: "cancelled", ran: "no" });
    await Promise.all([first, call("echo")]);
    expect(runs).toEqual([]);
  });

  test.each(["listener", "client", "server"])("closing the %s fails the call and aborts its handler", async (part) => {
    const { tool, runs } = heldTool();
    const pair: any = await startPair({ codec, tools: [tool] });
    const outcome = pair.call("hold");
    await until(() => expect(runs).toHaveLength(1));
    await pair[part].close();
    expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
    await until(() => expect(runs[0].context.signal.aborted).toBe(true));
  });

  test.each(["one client", "two clients"])("two listeners on %s are independent", async (mode) => {
    const [first, second] = [heldTool(), heldTool()];
    const { call, client, listener, join } = await startPair({ codec, tools: [first.tool] });
    const otherClient = mode === "one client" ? client : await join({ codec });
    const other = await otherClient.listen("c1", { tools: [second.tool] });
    const [lost, kept] = [call("hold"), call("hold", {}, { listener: other.id })];
    await until(() => expect([first.runs.length, second.runs.length]).toEqual([1, 1]));
    await listener.close();
    const later = call("hold");
    await until(() => expect(second.runs).toHaveLength(2));
    for (const { resolve, context } of second.runs) resolve(context.signal.aborted);
    const outcomes = await Promise.all([lost, kept, later]);
    expect(outcomes).toMatchObject([{ error: { code: "disconnected" } }, { output: false }, { output: false }]);
  });

  test("forward() runs a call once, and its outcome outlives the client", async () => {
    let runs = 0;
    const { server, conversation, client } = await startPair({ codec, tools: [toolOf("count", () => ++runs)] });
    await conversation.forward({ id: "x", name: "count" });
    await until(() => expect(server.stats().earlyReplies).toBe(1));
    await client.close();
    expect([(await conversation.dispatch({ id: "x", name: "count" })).output, runs]).toEqual([1, 1]);
  });

  test("waitForListener waits for the tool that it names", async () => {
    const { conversation, listener } = await startPair({ codec });
    await expect(conversation.waitForListener({ tool: "echo", timeoutMs: 1 })).rejects.toMatchObject({
      code: "timeout",
    });
    const found = conversation.waitForListener({ tool: "echo" });
    await listener.setTools([echo]);
    expect(await found).toMatchObject({ id: listener.id, tools: ["echo"] });
  });
});
