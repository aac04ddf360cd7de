// A rolling upgrade: a released server and today's share one Redis.

import { describe, expect, onTestFinished, test } from "vitest";
import { startBalancer } from "../cluster/balancer.js";
import { upTo } from "../cluster/start-cluster.js";
import { person } from "../support/approvals.js";
import { aborted, collect } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { reservePort } from "../support/ports.js";
import { redisServer, startRedis } from "../support/redis.js";
import { heldToolOf, startMixed, today } from "./mixed.js";
import { released } from "./released.js";
import { DATA } from "./samples.js";

describe.skipIf(!redisServer).each([
  ["today's server dispatches to a released server's client", today, released],
  ["a released server dispatches to a client of today's server", released, today],
])("%s", (_, dispatching, holding) => {
  test("with approval, progress, a result, messages and cancellation", async () => {
    const { url } = await startRedis();
    const optionsOf = (build) => ({
      store: build.redis.redisStore({ url, timeoutMs: 20_000 }),
      policy: { ask: ["work"] },
    });
    const { client } = await startMixed({ clientBuild: holding, serverBuild: holding }, optionsOf(holding));
    const server = dispatching.server.createToolServer(optionsOf(dispatching));
    onTestFinished(() => server.close());
    const [work, someone] = [heldToolOf(holding, "work"), person(true, true)];
    const listener = await client.listen("c1", { tools: [work.tool], approve: someone.approve });
    const conversation = server.conversation("c1");
    await conversation.waitForListener({ tool: "work" });

    const updates: unknown[] = [];
    const onProgress = (update: unknown) => void updates.push(update);
    const first = conversation.dispatch({ id: "call_1", name: "work", args: DATA }, { turnId: "t1", onProgress });
    const { args, context, finish } = await work.started();
    context.progress("half");
    await until(() => expect(updates).toEqual(["half"]));
    finish(args);
    expect([(await first).output, someone.asked.length]).toEqual([DATA, 1]);

    const [atServer, atClient] = [collect(conversation, "message"), collect(listener, "message")];
    await conversation.send("down");
    await listener.send("up");
    await until(() => expect([atServer.map(({ data }) => data), atClient]).toEqual([["up"], ["down"]]));

    const second = conversation.dispatch({ id: "call_2", name: "work" });
    const run = await work.started(2);
    await conversation.cancel();
    expect((await second).error).toMatchObject({ code: "cancelled", ran: "maybe" });
    await aborted(run);
  });
});

describe.skipIf(!redisServer)("during a rolling upgrade", () => {
  /** A client with `count` listeners on a server of one build. It can move to a server of the other. */
  async function begin(from, to, count: number) {
    const { url } = await startRedis();
    const warnings: string[] = [];
    const logger = { debug() {}, info() {}, error() {}, warn: (_, message) => warnings.push(message) };
    const [first, second] = await Promise.all(
      [from, to].map(async (build) => {
        const store = build.redis.redisStore({ url, timeoutMs: 20_000 });
        const server = build.server.createToolServer({ store, logger, resumeWindowMs: 60_000 });
        onTestFinished(() => server.close());
        return { server, ...(await server.listen({ port: await reservePort() })) };
      }),
    );
    let { port } = first;
    const balancer = await startBalancer(() => port);
    const client = await released.client.connect({ url: balancer.url, reconnect: { minDelayMs: 10, maxDelayMs: 50 } });
    onTestFinished(() => client.close());
    const tools = [released.client.defineTool({ name: "look", effect: "read", run: () => "seen" })];
    for (const n of upTo(count)) await client.listen(`c${n}`, { tools, name: "laptop" });
    const states = collect(client, "state");
    const move = async (leave: () => unknown) => {
      port = second.port;
      await leave();
      await until(() => expect(states.at(-1)?.state).toBe("connected"));
      const calls = upTo(count).map((n) => second.server.conversation(`c${n}`).dispatch({ id: "a", name: "look" }));
      expect((await Promise.all(calls)).map(({ output }) => output)).toEqual(Array(count).fill("seen"));
      return states.at(-1).resumed;
    };
    return { first: first.server, second: second.server, cut: balancer.cut, move, warnings };
  }

  test.each([
    ["today's server to a released one", today, released],
    ["a released server to today's", released, today],
  ])("a client with many listeners resumes from %s", async (_, from, to) => {
    const { first, move } = await begin(from, to, 30);
    expect(await move(() => first.close())).toBe(true);
  });

  test("a released server does not resume a client with only some of its listeners", async () => {
    const { first, cut, move } = await begin(today, released, 30);
    // As after a crash, the session's record is not written again.
    const { store } = first.parts;
    const { swap } = store;
    store.swap = (key, change) => (key.table === "sessions" ? Promise.resolve(true) : swap(key, change));
    expect(await move(cut)).toBe(false);
  });

  test("a released server goes on working beside shared settings, and the one that sets them warns", async () => {
    const { first, second, warnings } = await begin(released, today, 1);
    await second.conversation("c0").setPolicy({ trust: "plan" });
    expect(warnings).toEqual([expect.stringContaining("ignores its settings")]);
    expect((await first.conversation("c0").dispatch({ id: "a", name: "look" })).output).toBe("seen");
    await second.conversation("c0").forget();
  });
});
