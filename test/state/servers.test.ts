// A client restarts against servers other than the one process that it left.

import { join } from "node:path";
import { redisStore } from "toolferry/redis";
import { createToolServer } from "toolferry/server";
import { sqliteStore } from "toolferry/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../os/files/workspace.js";
import { released } from "../release/released.js";
import { reservePort } from "../support/ports.js";
import { redisServer, startRedis } from "../support/redis.js";
import { startProxy } from "../support/tcp-proxy.js";
import { startStage, told } from "./stage.js";

const EXPECTED = ["unavailable, ran: maybe", "marked done", "marked new"];

async function serve(options: object = {}, create = createToolServer) {
  const server = create({ resumeWindowMs: 60_000, ...options });
  onTestFinished(() => server.close());
  const { url } = await server.listen({ port: await reservePort() });
  const mark = (id: string, more = {}) =>
    server.conversation("c1").dispatch({ id, name: "mark", args: { id, ...more } }, { turnId: id });
  return { server, url, mark };
}

/** Kills a client of `url` with one call begun, and one finished whose result has not left. */
async function killMidway(url: string, mark: (id: string, more?: object) => Promise<unknown>) {
  const stage = await startStage();
  const first = await stage.startProcess({ url, die: { write: 3, bytes: "all" } });
  const calls = [mark("begun", { hang: true })];
  await stage.ran("begun");
  calls.push(mark("done"));
  await first.exited;
  return { ...stage, calls };
}

test("the released server", async () => {
  const { url, mark } = await serve({}, released.server.createToolServer);
  const { calls, restart, runs } = await killMidway(url, mark);
  calls.push(mark("new"));
  await (await restart({ url })).listen();
  expect((await Promise.all(calls)).map(told)).toEqual(EXPECTED);
  expect(runs()).toEqual(["begun", "done", "new"]);
});

test("a server that has restarted too, and dispatches its turns again", async () => {
  const path = join(folderWith(), "store.db");
  const old = await serve({ store: sqliteStore({ path }) });
  const { restart, runs } = await killMidway(old.url, old.mark);
  await old.server.close();
  const { url, mark } = await serve({ store: sqliteStore({ path }) });
  const calls = [mark("begun", { hang: true }), mark("done"), mark("new")];
  await (await restart({ url })).listen();
  expect((await Promise.all(calls)).map(told)).toEqual(EXPECTED);
  expect(runs()).toEqual(["begun", "done", "new"]);
});

test.skipIf(!redisServer)("another node of a cluster, while a third dispatches", async () => {
  const redis = await startRedis();
  const node = () => serve({ store: redisStore({ url: redis.url, timeoutMs: 20_000 }) });
  const [agent, left, reached] = [await node(), await node(), await node()];
  const { calls, restart, runs } = await killMidway(left.url, agent.mark);
  calls.push(agent.mark("new"));
  await (await restart({ url: reached.url })).listen("c1", { info: "second" });
  expect((await Promise.all(calls)).map(told)).toEqual(EXPECTED);
  expect(runs()).toEqual(["begun", "done", "new"]);
  await expect
    .poll(() => agent.server.conversation("c1").listeners(), { timeout: 20_000 })
    .toMatchObject([{ info: "second" }]);
});

test("a first attempt that is cut off at any point loses nothing, and frees the state for the next", async () => {
  const { url, mark } = await serve();
  const { calls, restart, runs } = await killMidway(url, mark);
  let after = 0;
  const proxy = await startProxy(Number(new URL(url).port), () => ({
    cut: { after, direction: "toServer", told: "both" },
  }));
  calls.push(mark("new"));
  const attempt = () => {
    after += 50;
    return restart({ url: proxy.url }).catch(
      (error) => void expect(error.code).toMatch(/^(unreachable|disconnected)$/),
    );
  };
  let restarted = await attempt();
  while (!restarted && after < 5000) restarted = await attempt();
  after = Infinity;
  await restarted?.listen();
  expect((await Promise.all(calls)).map(told)).toEqual(EXPECTED);
  expect(runs()).toEqual(["begun", "done", "new"]);
});
