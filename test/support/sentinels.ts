import { spawn } from "node:child_process";
import { once } from "node:events";
import { Redis } from "ioredis";
import { expect, onTestFinished } from "vitest";
import { folderWith } from "../cli/folder-with.js";
import { needs } from "./needs.js";
import { until } from "./pair.js";
import { reservePort } from "./ports.js";
import { startRedis } from "./redis.js";

/** The program, for `test.skipIf(!redisSentinel)`. */
export const redisSentinel = needs("redis-sentinel");

/** A Sentinel on a free loopback port, with these lines of configuration. It ends with the test. */
export async function startSentinel(lines: string[]) {
  const port = await reservePort();
  const path = folderWith({ "sentinel.conf": [`port ${port}`, "bind 127.0.0.1", ...lines].join("\n") });
  const child = spawn(redisSentinel, [path("sentinel.conf")], { cwd: path(), stdio: "ignore" });
  const exited = once(child, "exit");
  onTestFinished(async () => void (child.kill("SIGKILL") && (await exited)));
  const command = async (...args: string[]): Promise<any> => {
    const client = new Redis({ host: "127.0.0.1", port, retryStrategy: null, disconnectTimeout: 0 });
    return client
      .on("error", () => {})
      .call("sentinel", ...args)
      .finally(() => client.disconnect());
  };
  await until(() => command("myid"));
  return { url: `redis://127.0.0.1:${port}`, command, freeze: () => child.kill("SIGSTOP") };
}

/** A primary named `main` with a password, its replica, and a Sentinel that is ready to fail over. */
export async function startWatchedRedis(downAfterMs: number) {
  const password = "the primary's";
  const args = ["--masterauth", password, "--repl-diskless-sync-delay", "0"];
  const primary = await startRedis({ password, args });
  const replica = await startRedis({ password, args: [...args, "--replicaof", "127.0.0.1", `${primary.port}`] });
  await until(async () => expect(await primary.command("info", "replication")).toContain("state=online"));
  const sentinel = await startSentinel([
    `sentinel monitor main 127.0.0.1 ${primary.port} 1`,
    `sentinel auth-pass main "${password}"`,
    `sentinel down-after-milliseconds main ${downAfterMs}`,
  ]);
  await until(async () =>
    expect(String(await sentinel.command("replicas", "main"))).toContain("master-link-status,ok"),
  );
  return { primary, replica, sentinel, password };
}
