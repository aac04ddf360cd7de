import { describe, expect, test } from "vitest";
import { probe } from "../support/approvals.js";
import { aborted, answering, collect, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { rawTool } from "../support/raw-client.js";
import { redisServer } from "../support/redis.js";
import { startTwo, upTo } from "./start-cluster.js";

describe.skipIf(!redisServer)("an agent with no sockets, and a client on another node", () => {
  test("tools are offered, called, changed and withdrawn", async () => {
    const { a, b, host } = await startTwo();
    const names = async () => (await a.conversation.tools()).map(({ name }) => name);
    const joined = a.conversation.waitForListener({ tool: "greet" });
    const { listener, settled } = await host(b, { tools: [answering("greet", "hello")], name: "laptop" });
    expect(await joined).toMatchObject({ id: listener.id, name: "laptop", connected: true });
    expect(await a.call("greet")).toMatchObject({ ok: true, output: "hello" });
    expect(await a.conversation.tools()).toEqual(await b.conversation.tools());
    await settled();

    await listener.setTools([answering("part", "bye")]);
    await until(async () => expect(await names()).toEqual(["part"]));
    expect((await a.call("greet")).error.ran).toBe("no");
    expect((await a.call("part")).output).toBe("bye");
    await listener.close();
    await a.sees();
    expect((await a.call("part")).error).toMatchObject({ code: "no_listener", ran: "no" });
    expect(a.server.stats()).toEqual({ connections: 0, listeners: 0, pendingCalls: 0, earlyReplies: 0 });
  });

  test("progress comes in order, and what there was so far survives a cancellation", async () => {
    const { a, b, host } = await startTwo();
    const { tool, started } = heldTool("build");
    const { settled } = await host(b, { tools: [tool] });
    const [updates, late, controller] = [[], collect(a.server, "lateReply"), new AbortController()];
    const outcome = a.call("build", {}, { signal: controller.signal, onProgress: (update) => updates.push(update) });
    const run = await started();
    for (const text of ["a", "b", "c"]) run.context.progress(text, { partial: true });
    await until(() => expect(updates).toEqual(["a", "b", "c"]));
    controller.abort();
    expect(await outcome).toMatchObject({ output: "abc", error: { code: "cancelled", ran: "maybe" } });
    await aborted(run);
    run.finish("done anyway");
    await until(() => expect(late).toMatchObject([{ outcome: { output: "done anyway" } }]));
    await settled();
  });

  test("a cancellation does not overtake a forward that is queued for a slow client", async () => {
    const { a, b, raw } = await startTwo();
    const client = await raw(b);
    await client.listen("c1", [rawTool("wipe")]);
    client.socket.pause();
    const messages = upTo(12).map(() => b.conversation.send("x".repeat(2 ** 21)));
    expect((await a.call("wipe", {}, { timeoutMs: 500 })).error.code).toBe("timeout");
    // Its answer comes behind the cancellation.
    await a.conversation.cancel();
    client.socket.resume();
    await Promise.all(messages);
    expect((await client.sync()).filter(({ type }) => type === "ToolCallForward")).toEqual([]);
  });

  test("conversation.cancel() ends the calls of every node, or only a sub-agent's", async () => {
    const { a, b, agent, host } = await startTwo();
    const { tool, started, runs } = heldTool("work");
    await host(b, { tools: [tool] });
    const outcomes = [a.call("work"), b.call("work")];
    const nested = a.conversation.child({ id: "research" }).dispatch({ id: "call", name: "work" });
    await started(3);
    const { conversation } = agent();
    await conversation.child({ id: "research" }).cancel();
    expect((await nested).error.code).toBe("cancelled");
    expect([a.server.stats().pendingCalls, b.server.stats().pendingCalls]).toEqual([1, 1]);
    await conversation.cancel();
    expect((await Promise.all(outcomes)).map(({ error }) => error.code)).toEqual(["cancelled", "cancelled"]);
    await Promise.all(runs.map(aborted));
  });

  test("without a resume window a lost socket fails its calls at once", async () => {
    const { a, b, host } = await startTwo({ resumeWindowMs: 0 });
    const { tool, started } = heldTool("work");
    const { leave } = await host(b, { tools: [tool] });
    const outcome = a.call("work");
    await started();
    leave();
    expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  });

  test("nodes that dispatch one turn get one run", async () => {
    const { a, b, agent, host } = await startTwo();
    const { tool, runs } = probe("pay");
    const { settled } = await host(b, { tools: [tool] });
    const nodes = [a, b, agent()];
    const all = upTo(30).flatMap((n) => nodes.map(({ call }) => call("pay", { n }, { turnId: `turn_${n}` })));
    expect((await Promise.all(all)).map(({ output }) => output)).toEqual(Array(90).fill("done"));
    expect(runs.map(({ n }) => n).sort((x, y) => x - y)).toEqual(upTo(30));
    expect((await a.call("pay", { n: -1 }, { turnId: "turn_0" })).error.code).toBe("invalid_call");
    await settled();
  });
});
