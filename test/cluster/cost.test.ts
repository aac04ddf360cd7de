import { Redis } from "ioredis";
import { describe, expect, onTestFinished, test } from "vitest";
import { probe } from "../support/approvals.js";
import { until } from "../support/pair.js";
import { redisServer } from "../support/redis.js";
import { startTwo, upTo } from "./start-cluster.js";

describe.skipIf(!redisServer)("what a cluster costs", () => {
  test("a call takes no more of Redis with 12 nodes than with 2", async () => {
    const { a, b, agent, host, redis } = await startTwo();
    await host(b, { tools: [probe("edit").tool] });
    const monitor = await new Redis(redis.url, { lazyConnect: true, retryStrategy: null }).monitor();
    onTestFinished(() => monitor.disconnect());
    const commands = [];
    monitor.on("monitor", (_, args, source) => commands.push({ args, source }));
    let turns = 0;
    /** The records of the conversation that are touched, and the messages that are sent, for each call. */
    const cost = async () => {
      const mark = async () => {
        const text = `mark ${turns}`;
        commands.length = 0;
        await redis.command("echo", text);
        await until(() => expect(commands.some(({ args }) => args[1] === text)).toBe(true));
      };
      await a.call("edit");
      await mark();
      const during = [];
      const note = (_, args, source) => source === "lua" && during.push(args);
      monitor.on("monitor", note);
      for (const _ of upTo(100)) await a.call("edit", {}, { turnId: `${++turns}` });
      await mark();
      monitor.off("monitor", note);
      const count = (test: (args: string[]) => boolean) => during.filter(test).length / 100;
      return { records: count(([, key]) => key?.includes("{c1}")), messages: count(([name]) => /^xadd$/i.test(name)) };
    };
    const few = await cost();
    // They even follow the conversation.
    await Promise.all(upTo(10).map(() => agent().sees(true)));
    const many = await cost();
    console.info("Redis commands for each call:", { few, many });
    expect(few.records).toBeGreaterThan(0);
    expect(many.records).toBeLessThan(few.records + 1);
    // A forward, a reply and an acknowledgement, which may share an entry with the next forward.
    for (const { messages } of [few, many]) expect(messages).toSatisfy((count) => count >= 2 && count < 3.5);
  });

  test("nothing is left but records that expire, and a closed node's process ends by itself", async () => {
    const { a, b, spawn, host, keys, redis } = await startTwo();
    const c = await spawn();
    const { client, moveTo, settled } = await host(c, { tools: [probe("edit").tool], name: "laptop" });
    for (const [n, { call }] of [a, b, c].entries()) {
      expect(await moveTo([b, c, b][n])).toBe(true);
      expect(await Promise.all([call("edit"), call("edit", {}, { turnId: `${n}` })])).toMatchObject([
        { ok: true },
        { ok: true },
      ]);
    }
    await settled();
    await client.close();
    await a.conversation.forget();
    await until(async () => {
      expect([...(await keys("*:open")), ...(await keys("*:sessions:*"))]).toEqual([]);
      expect(await redis.command("hkeys", "toolferry:v1:{c1}:presence")).toEqual(
        Array(3).fill(expect.stringContaining("node/")),
      );
      for (const { server } of [a, b]) expect(Object.values(server.stats())).toEqual([0, 0, 0, 0]);
    });
    c.close();
    expect(await c.exited).toEqual([0, null]);
    await Promise.all([a.server.close(), b.server.close()]);
    for (const key of await keys("*")) expect([key, await redis.command("pttl", key)]).not.toEqual([key, -1]);
    await until(async () => expect(await redis.command("info", "clients")).toContain("connected_clients:1\r"));
  });
});
