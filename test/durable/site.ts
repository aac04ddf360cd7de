import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer, connect as dial, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { connect } from "toolferry/client";
import { redisStore } from "toolferry/redis";
import { describe, expect, onTestFinished } from "vitest";
import { until } from "../support/pair.js";
import { reservePort } from "../support/ports.js";
import { launchRedis, redisServer } from "../support/redis.js";
import { ROOT } from "../support/run-example.js";
import { startApp } from "./app.js";

/** Defines `tests` for each durable store. */
export function onEachStore(tests: (kind: string) => void) {
  describe("on SQLite", () => tests("sqlite"));
  describe.skipIf(!redisServer)("on Redis", () => tests("redis"));
}

/** Calls without arguments, with the ids `a`, `b`... */
export const callsOf = (...names: string[]) => names.map((name, i) => ({ id: "abcdefgh"[i], name, args: {} }));

/** An outcome in a few words: its output, or its code and `ran`. */
export const brief = ({ ok, output, error }: any) => (ok ? output : `${error.code}, ran: ${error.ran}`);

let bundled: string | undefined;

/** One script starts several times faster than the source does. */
function bundleApp(): string {
  const banner = { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' };
  const options = { absWorkingDir: ROOT, bundle: true, write: false, platform: "node" } as const;
  bundled ??= buildSync({ ...options, banner, entryPoints: ["test/durable/app.ts"], format: "esm" }).outputFiles[0]
    .text;
  return bundled;
}

/** A way to whichever server is the latest, as through a load balancer, that can be cut. */
async function openRoad(portOf: () => number) {
  const sockets = new Set<Socket>();
  let cut = false;
  const listener = createServer({ noDelay: true }, (near) => {
    if (cut) return near.destroy();
    const far = dial({ host: "127.0.0.1", port: portOf(), noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from.on("error", () => {}));
      from.on("close", () => sockets.delete(from) && to.destroySoon()).pipe(to);
    }
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  return {
    url: `ws://127.0.0.1:${listener.address().port}`,
    cut() {
      cut = true;
      for (const socket of sockets) socket.destroy();
    },
    restore() {
      cut = false;
    },
    close: () => listener.close(),
  };
}

/** A store, the servers that follow each other on it, and their clients. The caller must `close()` it. */
export async function launchSite(kind: string, storeOptions: object = {}) {
  const dir = mkdtempSync(join(tmpdir(), "toolferry-durable-"));
  const [script, runs] = [join(dir, "app.mjs"), join(dir, "runs")];
  writeFileSync(runs, "");
  symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
  const redis = kind === "redis" ? await launchRedis() : undefined;
  const store = { ...(redis ? { url: redis.url } : { path: join(dir, "store.db") }), ...storeOptions };
  const undo: (() => unknown)[] = [() => rmSync(dir, { recursive: true }), () => redis?.close()];
  const roads = [];
  let port = 0;

  const site = {
    dir,
    /** The latest server. */
    app: undefined as any,

    /** Starts a server in a process of its own. */
    async spawn(options: object = {}, more: object = {}) {
      writeFileSync(script, bundleApp());
      const args = ["--serve", JSON.stringify({ store, runs, options, port: await reservePort(), ...more })];
      const child = fork(script, args, { serialization: "advanced", execArgv: [] });
      const exited = once(child, "exit");
      const waiting = [];
      child.on("message", ({ id, result }) => waiting[id](result));
      const app: any = { kill: () => child.kill("SIGKILL") && exited };
      for (const method of ["port", "dispatch", "conversation", "server", "store", "spoil", "mend", "spoilt"])
        app[method] = (...args) => new Promise((done) => child.send({ id: waiting.push(done) - 1, method, args }));
      undo.push(app.kill);
      port = await Promise.race([app.port(), exited.then(() => expect.fail("The server did not start."))]);
      site.app = app;
    },

    /** Starts a server in this process, for one that need not be killed. */
    async start(options: object = {}) {
      const app = await startApp({ store, runs, options, port: await reservePort() });
      undo.push(() => app.mend() ?? app.server("close"));
      port = app.port();
      site.app = app;
      return app;
    },

    /** Kills the server and starts the next. Clients cannot reach it before `restore()`. */
    async crash(options: any = {}, next = site.start) {
      await site.app.kill();
      for (const road of roads) road.cut();
      if (redis) await endLeases(redis.url, options.resumeWindowMs ?? 60_000);
      await next(options);
    },

    restore() {
      for (const road of roads) road.restore();
    },

    async road() {
      const road = await openRoad(() => port);
      roads.push(road);
      undo.push(road.close, road.cut);
      return road;
    },

    async listen(conversationId: string, options: object) {
      const road = await site.road();
      const client = await connect({ url: road.url, reconnect: { minDelayMs: 50, maxDelayMs: 100 } });
      undo.push(() => client.close());
      await client.listen(conversationId, options);
      return Object.assign(client, { road });
    },

    /** How often the server tools have run in a conversation. */
    serverRuns: (conversationId: string) =>
      readFileSync(runs, "utf8")
        .split("\n")
        .filter((line) => line === conversationId).length,

    /** Waits until neither the store nor these clients hold anything open. */
    settled: (conversationId: string, ...clients: any[]) =>
      until(async () => {
        expect(await site.app.store("list", "open", conversationId)).toEqual([]);
        expect(clients.map((client) => client.stats().openCalls)).toEqual(clients.map(() => 0));
      }),

    async close() {
      for (const step of undo.reverse()) await step();
    },
  };
  return site;
}

/** A site that ends with the test. */
export async function startSite(kind: string, storeOptions?: object) {
  const site = await launchSite(kind, storeOptions);
  onTestFinished(site.close);
  return site;
}

/** Spares the wait for a dead server's lease to run out. The acceptance story does wait. */
async function endLeases(url: string, resumeWindowMs: number) {
  const store = redisStore({ url, timeoutMs: 20_000 });
  for (const { key } of await store.list("nodes", "all")) {
    const at = { table: "nodes", scope: "all", key } as const;
    await (key.startsWith("known/") && resumeWindowMs
      ? store.set(at, resumeWindowMs, resumeWindowMs)
      : store.delete(at));
  }
  await store.close();
}

export const connected = (...clients: any[]) =>
  until(() => expect(clients.map(({ state }) => state)).toEqual(clients.map(() => "connected")));

export const away = (...clients: any[]) =>
  until(() => expect(clients.map(({ state }) => state)).toEqual(clients.map(() => "reconnecting")));
