// One story is told again and again, and the store fails at each of its operations in turn.

import { join } from "node:path";
import { connect, defineTool } from "toolferry/client";
import { redisStore } from "toolferry/redis";
import { createToolServer } from "toolferry/server";
import { sqliteStore } from "toolferry/sqlite";
import { expect, test } from "vitest";
import { folderWith } from "../cli/folder-with.js";
import { startBalancer } from "../cluster/balancer.js";
import { upTo } from "../cluster/start-cluster.js";
import { collect } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { reservePort } from "../support/ports.js";
import { startRedis } from "../support/redis.js";
import { onEachStore } from "./site.js";

const STORIES_AT_ONCE = 12;

interface Outage {
  /** How many operations fail in a row. */
  length: number;
  /** Whether they take effect all the same. */
  after: boolean;
}

/** Makes stores that share one count of operations, and fail from operation number `at`. */
function interrupter(at: number, { length, after }: Outage) {
  const state = { count: 0, hit: undefined as string | undefined };
  const wrap = (store: any) => {
    const wrapped = { ...store };
    for (const method of ["get", "set", "swap", "increment", "delete", "list", "forget"]) {
      wrapped[method] = async (...args) => {
        const number = state.count++;
        if (number < at || number >= at + length) return store[method](...args);
        state.hit ??= `${method} ${JSON.stringify(args[0])}`;
        if (after) await store[method](...args);
        throw new Error("The store is away.");
      };
    }
    return wrapped;
  };
  return { state, wrap };
}

/** Does only what an application would: it repeats what was refused, and waits for the rest. */
async function story(open: () => any, shared: boolean) {
  const undo: (() => unknown)[] = [];
  const start = async () => {
    const options = { resumeWindowMs: 60_000, policy: { taint: true }, maxResultChars: 1000, spool: true };
    const store = open();
    const server = createToolServer({ ...options, store });
    undo.push(() => server.close());
    return {
      server,
      store,
      conversation: server.conversation("c1"),
      ...(await server.listen({ port: await reservePort() })),
    };
  };
  try {
    let holder = await start();
    let agent = shared ? await start() : holder;
    const { url } = await startBalancer(() => holder.port);
    const client = await until(() => connect({ url, reconnect: { minDelayMs: 10, maxDelayMs: 50 } }));
    undo.push(() => client.close());
    const runs: string[] = [];
    const run = (_, { callId }) => runs.push(callId) && "x".repeat(2000);
    const toolOf = (name: string) => defineTool({ name, sensitivity: "internal", run });
    const listener = await client.listen("c1", { name: "laptop", tools: [toolOf("first")] });
    const dispatch = (name: string) =>
      until(async () =>
        expect((await agent.conversation.dispatch({ id: name, name }, { turnId: name })).error).toBeUndefined(),
      );
    await dispatch("first");
    await listener.setTools([toolOf("first"), toolOf("second")]);
    void agent.conversation.setOffer(["second"]);
    await until(async () => expect((await holder.conversation.tools()).map(({ name }) => name)).toEqual(["second"]));

    await holder.server.close();
    holder = await start();
    if (!shared) agent = holder;
    await until(async () => expect(await agent.conversation.listeners()).toMatchObject([{ connected: true }]));
    await dispatch("second");
    const heard = collect(agent.conversation, "message");
    await listener.send("hello");
    await until(() => expect(heard).toHaveLength(1));

    await listener.close();
    await until(async () => expect(await agent.conversation.listeners()).toEqual([]));
    await until(async () => expect(await agent.store.list("open")).toEqual([]));
    await until(() => agent.conversation.forget());
    expect([runs, client.stats().openCalls]).toEqual([["first", "second"], 0]);
  } finally {
    for (const step of undo.reverse()) await step();
  }
}

onEachStore((kind) => {
  test.each<[string, Outage]>([
    ["one operation takes effect and seems to fail", { length: 1, after: true }],
    ["five operations fail", { length: 5, after: false }],
  ])("all recovers, wherever %s", { timeout: 180_000 }, async (_, outage) => {
    const [redis, folder] = [kind === "redis" ? await startRedis() : undefined, folderWith()()];
    const tell = async (at: number) => {
      const { state, wrap } = interrupter(at, outage);
      const open = () =>
        redis
          ? redisStore({ url: redis.url, prefix: `at${at}`, timeoutMs: 20_000 })
          : sqliteStore({ path: join(folder, `${at}.db`) });
      await story(() => wrap(open()), Boolean(redis)).catch((error) => {
        throw new Error(`After a failure at operation ${at}, ${state.hit}: ${error.message}`, { cause: error });
      });
      return state.count;
    };
    const operations = await tell(Infinity);
    expect(operations).toBeGreaterThan(40);
    const points = upTo(operations).values();
    const tellers = upTo(STORIES_AT_ONCE).map(async () => {
      for (const at of points) await tell(at);
    });
    // Even after a failure, no story may run on into the next test file.
    await Promise.allSettled(tellers);
    await Promise.all(tellers);
  });
});
