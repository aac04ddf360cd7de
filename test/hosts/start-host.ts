import { type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startServer } from "../support/pair.js";
import { startProxy } from "../support/tcp-proxy.js";
import { projectWith } from "./packed.js";

/** Runs programs/host.mjs on the packed package with `command`, behind a proxy that can cut its socket. */
export async function startHost(command: string[], root: string, env: SpawnOptions["env"], codec = "msgpack") {
  const cwd = await projectWith();
  const started = await startServer({ resumeWindowMs: 60_000 });
  const proxy = await startProxy(started.port);
  // Node for Windows cannot write to a pipe of Wine's.
  const log = openSync(join(cwd, "host.log"), "w");
  const host = spawn(command[0], [...command.slice(1), "host.mjs", proxy.url, root, codec], {
    cwd,
    env: { ...process.env, ...env },
    stdio: ["ignore", log, log],
  });
  closeSync(log);
  onTestFinished(() => void host.kill("SIGKILL"));
  const exited = once(host, "exit");
  const crashed = exited.then(() => Promise.reject(new Error(readFileSync(join(cwd, "host.log"), "utf8"))));
  await Promise.race([started.conversation.waitForListener({ timeoutMs: 200_000 }), crashed]);
  /** Has the host close its client, and resolves to its exit code. */
  const leave = async () => {
    await started.conversation.send("leave");
    return (await exited)[0];
  };
  return { ...started, proxy, leave };
}
