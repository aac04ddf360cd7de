import { describe, expect, test } from "vitest";
import { brief } from "../durable/site.js";
import { probe } from "../support/approvals.js";
import { heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { redisServer } from "../support/redis.js";
import { startTwo } from "./start-cluster.js";

describe.skipIf(!redisServer)("with Redis out of memory", () => {
  test("a repeated dispatch does not wait, and says whether the call ran", async () => {
    const { a, b, agent, host, redis } = await startTwo();
    const [slow, quick] = [heldTool("slow"), probe("quick")];
    await host(b, { tools: [slow.tool, quick.tool] });
    const turn = async (node: any, name: string, turnId: string) => brief(await node.call(name, {}, { turnId }));
    expect(await turn(a, "quick", "finished")).toBe("done");
    const running = turn(b, "slow", "running");
    const run = await slow.started();
    const waiting = turn(a, "slow", "running");

    await redis.command("config", "set", "maxmemory", "1");
    run.finish("written");
    expect([await running, await waiting]).toEqual(["unavailable, ran: yes", "unavailable, ran: maybe"]);
    for (const node of [a, b, agent()]) {
      expect(await turn(node, "quick", "new")).toBe("unavailable, ran: no");
      expect(await turn(node, "slow", "running")).toBe("unavailable, ran: maybe");
      expect(await turn(node, "quick", "finished")).toBe("done");
    }

    await redis.command("config", "set", "maxmemory", "0");
    expect([await turn(a, "slow", "running"), await turn(a, "quick", "new")]).toEqual(["written", "done"]);
    expect([slow.runs.length, quick.runs.length]).toEqual([1, 2]);
  });

  test("nor does it wait for an outcome that is too large for the room that is left", async () => {
    const { a, b, host, redis } = await startTwo();
    const { tool, started, runs } = heldTool("slow");
    await host(b, { tools: [tool] });
    const first = b.call("slow", {}, { turnId: "turn" });
    const run = await started();
    const used = Number(/used_memory:(\d+)/.exec(String(await redis.command("info", "memory")))[1]);
    await redis.command("config", "set", "maxmemory", used + 2 ** 21);
    run.finish("x".repeat(3 * 2 ** 20));
    expect(brief(await first)).toBe("unavailable, ran: yes");
    expect((await a.call("slow", {}, { turnId: "turn" })).error.code).toBe("unavailable");

    await redis.command("config", "set", "maxmemory", "0");
    await until(async () => expect((await a.call("slow", {}, { turnId: "turn" })).ok).toBe(true));
    expect(runs).toHaveLength(1);
  });
});
