import { defineTool } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { collect, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { redisServer } from "../support/redis.js";
import { startTwo, upTo } from "./start-cluster.js";

describe.skipIf(!redisServer)("large values between nodes", () => {
  const SIZE = 32 * 2 ** 20 - 1024;

  test("32 MiB goes each way, and is there for the turn on another node", async () => {
    const { a, b, host } = await startTwo();
    const tool = defineTool({ name: "echo", input: { type: "object" }, run: ({ data }) => data });
    await host(b, { tools: [tool] });
    const data = Buffer.alloc(SIZE, "ferry");
    for (const { call } of [a, b])
      expect(data.equals((await call("echo", { data }, { turnId: "turn" })).output)).toBe(true);
  });

  test("results that overfill the queue to a node wait, and none is lost", async () => {
    const { a, b, host, redis } = await startTwo();
    const { tool, started, runs } = heldTool("dump");
    const { listener } = await host(b, { tools: [tool] });
    const outcomes = upTo(5).map(() => a.call("dump"));
    await started(5);
    const heard = collect(b.server, "message");
    redis.freeze();
    const data = Buffer.alloc(SIZE);
    for (const run of runs.slice(0, 4)) run.finish(data);
    await new Promise(setImmediate);
    await until(() => listener.send("four are in"));
    await until(() => expect(heard).toHaveLength(1));
    // The queue now has less room than this.
    runs[4].finish(Buffer.alloc(100_000));
    await until(() => expect(b.server.parts.cluster.post.backlog(a.server.parts.cluster.nodes.id)).toBeDefined());
    redis.thaw();
    const sizes = (await Promise.all(outcomes)).map(({ output }) => output.length);
    expect(sizes).toEqual([SIZE, SIZE, SIZE, SIZE, 100_000]);
  });
});
