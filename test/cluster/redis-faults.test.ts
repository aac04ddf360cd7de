import { describe, expect, test } from "vitest";
import { probe } from "../support/approvals.js";
import { collect, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { redisServer } from "../support/redis.js";
import { startTwo } from "./start-cluster.js";

describe.skipIf(!redisServer)("trouble with Redis", () => {
  const FAST = { heartbeatMs: 1500, store: { timeoutMs: 1000 } };

  test.each([
    ["with", { persist: true, args: ["--appendfsync", "always"] }],
    ["without", {}],
  ])("after a restart %s its data, running calls end well and service returns", async (_, redisOptions) => {
    const { a, b, node, host, redis } = await startTwo(FAST, redisOptions);
    const [{ tool, runs, started }, edit] = [heldTool("work"), probe("edit")];
    const laptop = await host(b, { tools: [tool, edit.tool], name: "laptop" });
    const [left, heard] = [collect(a.conversation, "listenerLeft"), collect(a.conversation, "message")];
    const outcomes = [a.call("work"), a.call("work", {}, { turnId: "turn" })];
    await started(2);
    await redis.stop();
    expect((await a.call("edit")).error).toMatchObject({ code: "unavailable", ran: "no" });
    await redis.restart();
    await until(async () => expect((await a.call("edit")).ok).toBe(true));
    await laptop.listener.send("hello");
    for (const run of runs) run.finish("done");
    expect(await Promise.all(outcomes)).toMatchObject([{ ok: true }, { ok: true }]);
    await until(() => expect(heard).toHaveLength(1));

    // A node that knows only what Redis now holds.
    const c = await node();
    await c.sees(true);
    await until(async () => expect((await c.call("edit")).ok).toBe(true));
    expect(await laptop.moveTo(c)).toBe(true);
    await laptop.client.close();
    await host(b, { tools: [probe("edit").tool], name: "desk" });
    await c.sees(true);
    expect((await c.call("edit")).error.message).toContain('runs on "laptop"');
    await until(() => expect(left).toHaveLength(1));
    expect(runs).toHaveLength(2);
  });

  test("a reply that Redis lost with its data is asked for again", async () => {
    const { b, spawn, host, redis, keys } = await startTwo();
    const a = await spawn({ heartbeatMs: 15_000 });
    const { tool, started } = heldTool("work");
    await host(b, { tools: [tool] });
    const outcome = a.call("work");
    const run = await started();
    a.freeze();
    await redis.cutConnections();
    run.finish("again");
    const entries = async (key: string) => String(await redis.command("xrange", key, "-", "+"));
    await until(async () => expect(String(await Promise.all((await keys("bus:{*}")).map(entries)))).toContain("again"));
    await redis.restart();
    a.thaw();
    expect((await outcome).output).toBe("again");
  });

  test("a revocation that could not be stored says so, and spreads when Redis is back", async () => {
    const { a, b, host, redis } = await startTwo({ ...FAST, secret: "s".repeat(32) }, { persist: true });
    const token = await a.server.issueToken({ subject: "ada", conversations: "*" });
    const { client } = await host(b, {}, { token });
    await redis.stop();
    await expect(a.server.revoke({ token })).rejects.toThrow("unavailable");
    await redis.restart();
    await until(() => expect(client.state).toBe("closed"));
  });
});
