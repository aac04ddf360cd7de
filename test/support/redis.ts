import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { onTestFinished } from "vitest";
import { needs } from "./needs.js";
import { reservePort } from "./ports.js";

/** The program, for `test.skipIf(!redisServer)`. */
export const redisServer = needs("redis-server");

export interface RedisOptions {
  /** Keep the data across `restart()`, in an append-only file. Otherwise a restart loses all. */
  persist?: boolean;
  password?: string;
  /** More arguments for redis-server. */
  args?: string[];
}

/** A Redis of its own on a free loopback port, which ends with the test. */
export async function startRedis(options: RedisOptions = {}) {
  const redis = await launchRedis(options);
  onTestFinished(redis.close);
  return redis;
}

/** The same for `beforeAll` and for benchmarks: the caller must `close()` it. */
export async function launchRedis({ persist, password, args = [] }: RedisOptions = {}) {
  const dir = mkdtempSync(join(tmpdir(), "toolferry-redis-"));
  const settings = ["--bind", "127.0.0.1", "--dir", dir, "--save", "", "--appendonly", persist ? "yes" : "no", ...args];
  if (password) settings.push("--requirepass", password);
  let child: ChildProcess | undefined;
  const port = await reservePort();

  async function start() {
    const started = spawn(redisServer, ["--port", String(port), ...settings], { stdio: ["ignore", "pipe", "inherit"] });
    child = started;
    let log = "";
    await new Promise<void>((resolve, reject) => {
      started.stdout.on("data", (data) => {
        log += data;
        if (log.includes("Ready to accept connections")) resolve();
      });
      started.on("error", reject).on("close", () => reject(new Error(`redis-server ended:\n${log}`)));
    });
  }

  async function stop() {
    if (child?.kill("SIGKILL")) await once(child, "exit");
    child = undefined;
  }

  /** Runs one command on a connection of its own. */
  async function command(name: string, ...rest: (string | number | Buffer)[]) {
    const client = new Redis({ host: "127.0.0.1", port, password, retryStrategy: null, disconnectTimeout: 0 });
    try {
      return await client.on("error", () => {}).call(name, ...rest);
    } finally {
      client.disconnect();
    }
  }

  await start();

  return {
    url: `redis://${password ? `:${encodeURIComponent(password)}@` : ""}127.0.0.1:${port}`,
    port,
    command,
    /** Kills it, as a crash would. */
    stop,
    /** Starts it again on the same port, killing it first if it runs. */
    restart: () => stop().then(start),
    /** Closes every client's connection. */
    cutConnections: () => command("client", "kill", "type", "normal"),
    /** Stops it in its tracks, with its sockets open. */
    freeze: () => child?.kill("SIGSTOP"),
    thaw: () => child?.kill("SIGCONT"),
    async close() {
      await stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
