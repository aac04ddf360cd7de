import { fork } from "node:child_process";
import { once } from "node:events";
import { connect } from "toolferry/client";
import { redisStore } from "toolferry/redis";
import { createToolServer } from "toolferry/server";
import { expect, onTestFinished } from "vitest";
import { collect } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { reservePort } from "../support/ports.js";
import { RawClient } from "../support/raw-client.js";
import { type RedisOptions, startRedis } from "../support/redis.js";
import { transpiled } from "../support/transpiled.js";
import { startBalancer } from "./balancer.js";

/** Longer than any test, so that nothing passes by running out of it. */
const LONG_MS = 600_000;

/** A Redis, and ways to start servers on it and clients of those. Every server gets `shared` as options. */
export async function startCluster(shared: any = {}, redisOptions?: RedisOptions) {
  const redis = await startRedis(redisOptions);
  const optionsOf = (own: any) => ({
    ...{ resumeWindowMs: LONG_MS, ...shared, ...own },
    store: { url: redis.url, timeoutMs: 20_000, ...shared.store, ...own.store },
  });
  const closing = <T extends { close(): unknown }>(thing: T): T => {
    onTestFinished(async () => void (await thing.close()));
    return thing;
  };
  let calls = 0;
  const callOf = (name: string, args: unknown, options: any) => ({
    id: `call_${options?.turnId ?? `#${++calls}`}`,
    name,
    args,
  });

  /** A server in this process with no sockets. Calls with one `turnId` have one id. */
  function agent(own: any = {}) {
    const options = optionsOf(own);
    const server = closing(createToolServer({ ...options, store: redisStore(options.store) }));
    const conversation = server.conversation("c1");
    const call = (name: string, args: unknown = {}, options?: any): Promise<any> =>
      conversation.dispatch(callOf(name, args, options), options);
    /** Waits until it holds the conversation's listeners to be connected, or away. */
    const sees = (...connected: boolean[]) =>
      until(async () => expect((await conversation.listeners()).map((each) => each.connected)).toEqual(connected));
    return { server, conversation, call, sees };
  }

  /** The same with a port. */
  async function node(own: any = {}) {
    const started = agent(own);
    return { ...started, ...(await started.server.listen({ port: await reservePort() })) };
  }

  /** A server in a process of its own, with a lease of two seconds. Its calls end with `undefined` if it dies. */
  async function spawn(own: any = {}) {
    const args = [JSON.stringify(optionsOf({ heartbeatMs: 1000, port: await reservePort(), ...own }))];
    const child = fork(transpiled("test/cluster/node-process.ts"), args, { execArgv: [] });
    const exited = once(child, "exit");
    const kill = async () => void (child.kill("SIGKILL") && (await exited));
    onTestFinished(kill);
    const [{ url, port }] = await once(child, "message");
    const waiting = new Map<number, (outcome: unknown) => void>();
    child.on("message", ({ number, outcome }: any) => waiting.get(number)(outcome));
    const dispatch = (conversationId: string, call: object, options?: object): Promise<any> =>
      new Promise((resolve) => {
        const number = waiting.size;
        waiting.set(number, resolve);
        void exited.then(() => resolve(undefined));
        child.send({ number, conversationId, call, options }, () => {});
      });
    return {
      ...{ url, port, dispatch, kill, exited },
      call: (name: string, args: unknown = {}, options?: any) => dispatch("c1", callOf(name, args, options), options),
      freeze: () => child.kill("SIGSTOP"),
      thaw: () => child.kill("SIGCONT"),
      close: () => child.disconnect(),
    };
  }

  /** A client that listens to `c1`, through a balancer that leads to `at` until the test says otherwise. */
  async function host(at: { port: number }, listen: any = {}, connectOptions: any = {}) {
    let target: { port: number } | undefined = at;
    const { url, cut } = await startBalancer(() => target?.port);
    const client = closing(await connect({ url, reconnect: { minDelayMs: 10, maxDelayMs: 50 }, ...connectOptions }));
    const listener = await client.listen("c1", listen);
    /** Cuts its socket, and keeps it out. */
    const leave = () => {
      target = undefined;
      cut();
    };
    /** Lets it in at another node, and says whether it resumed. */
    const moveTo = (next: { port: number }) => {
      if (target) cut();
      target = next;
      return new Promise((resolve) => client.on("state", (e) => e.state === "connected" && resolve(e.resumed)));
    };
    const settled = () => until(() => expect(client.stats()).toMatchObject({ openCalls: 0 }));
    const [messages, gaps] = [collect(listener, "message"), collect(listener, "gap")];
    return { client, listener, leave, moveTo, settled, messages, gaps };
  }

  const raw = async (at: { url: string }, hello?: object) => closing(await RawClient.greet(at.url, hello));
  const keys = async (pattern: string) => (await redis.command("keys", `toolferry:v1:${pattern}`)) as string[];
  return { redis, agent, node, spawn, host, raw, keys };
}

/** An agent with no sockets, and a node for clients. */
export async function startTwo(shared?: any, redisOptions?: RedisOptions) {
  const cluster = await startCluster(shared, redisOptions);
  return { ...cluster, a: cluster.agent(), b: await cluster.node() };
}

export const upTo = (count: number) => Array.from({ length: count }, (_, i) => i);
