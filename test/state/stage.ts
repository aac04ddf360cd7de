import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { folderWith } from "../os/files/workspace.js";
import { startServer, until } from "../support/pair.js";
import { startProxy } from "../support/tcp-proxy.js";
import { transpiled } from "../support/transpiled.js";
import type { Script } from "./client-process.js";
import { markTool } from "./mark-tool.js";
import { openState } from "./states.js";

/** An outcome in a few words. */
export const told = (outcome: any): string =>
  outcome.ok ? outcome.text : `${outcome.error.code}, ran: ${outcome.error.ran}`;

/** A server with a resume window, a state folder, and the means to start client processes on that folder. */
export async function startStage(serverOptions: object = {}) {
  const scratch = folderWith({ runs: "" });
  const [folder, runsFile] = [join(scratch, "state"), join(scratch, "runs")];
  const started = await startServer({ resumeWindowMs: 60_000, ...serverOptions });
  const proxy = await startProxy(started.port);
  const runs = () => readFileSync(runsFile, "utf8").split("\n").slice(0, -1);
  const tool = markTool(runsFile);

  /** @param fileLimitKiB the size past which the process's writes to a file fail */
  async function startProcess(script: Partial<Script> = {}, fileLimitKiB?: number) {
    const whole = JSON.stringify({ url: proxy.url, folder, runs: runsFile, ...script });
    const node = [process.execPath, transpiled("test/state/client-process.ts"), whole];
    const [program = "", ...args] = fileLimitKiB
      ? ["bash", "-c", `ulimit -f ${fileLimitKiB}; exec "$@"`, "-", ...node]
      : node;
    const child = spawn(program, args, { stdio: ["ignore", "inherit", "inherit", "ipc"] });
    const exited = once(child, "exit");
    const errors: unknown[] = [];
    const kill = () => child.kill("SIGKILL") && exited;
    onTestFinished(async () => void (await kill()));
    expect((await Promise.race([once(child, "message"), exited]))[0]).toBe("ready");
    child.on("message", (error) => errors.push(error));
    return { pid: child.pid, exited, kill, errors };
  }

  /** The next process, played by this one. */
  async function restart(options: object = {}) {
    const state = openState(folder);
    const client = await started.join({ url: proxy.url, state, ...options });
    onTestFinished(() => client.close());
    const asked: any[] = [];
    const approve = (request: unknown) => asked.push(request) > 0;
    const listenOptions = { name: "laptop", tools: [tool], approve, trust: "full" } as const;
    const listen = (id = "c1", more: object = {}) => client.listen(id, { ...listenOptions, ...more });
    return { state, client, listen, listenOptions, asked };
  }

  return {
    ...started,
    proxy,
    folder,
    runs,
    startProcess,
    restart,
    ran: (...ids: string[]) => until(() => expect(runs()).toEqual(ids)),
    mark: (id: string, more: object = {}, conversationId = "c1") =>
      started.server.conversation(conversationId).dispatch({ id, name: "mark", args: { id, ...more } }),
  };
}
