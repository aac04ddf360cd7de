import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { onTestFinished } from "vitest";
import { Tokens } from "../../server/transport/tokens.js";
import { reader } from "../terminal/terminal.js";
import { ROOT } from "./run-example.js";

export const SECRET = "a secret for tests, of more than 32 bytes";

/** Absolute, so that the printed `host` line works in any folder. */
const TSX = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;

/** `toolferry serve` as a child on a free port, with `SECRET` unless `env` says otherwise. It ends with the test. */
export async function startServe(args: string[] = [], env: object = {}) {
  const serve = await launchServe(args, env);
  onTestFinished(serve.close);
  return serve;
}

/** The same for `beforeAll`: the caller must `close()` it. */
export async function launchServe(args: string[] = [], env: object = {}) {
  const command = ["--import", TSX, join(ROOT, "cli/main.ts"), "serve", "--port", "0", ...args];
  const child = spawn(process.execPath, command, {
    cwd: ROOT,
    env: { ...process.env, TOOLFERRY_SECRET: SECRET, ...env },
  });
  const printed = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (data) => (printed[name] += data));
  const ended = once(child, "close").then(([code]) => ({ code, ...printed }));
  // All that it says at the start is one write.
  await Promise.race([once(child.stdout, "data"), ended]);
  const find = (pattern: RegExp) => pattern.exec(printed.stdout)?.[1] as string;
  const url = find(/Listening on (\S+)/);
  if (!url) throw new Error(`serve did not start:\n${printed.stderr}`);
  return {
    ...{ child, ended, printed, ...reader(() => printed.stdout) },
    /** `http://127.0.0.1:PORT` */
    url,
    wsUrl: url.replace("http", "ws"),
    port: Number(new URL(url).port),
    /** These five are as printed, for the conversation `demo` unless `--conversation` names another. */
    consoleLink: find(/(\S+#token=\S+)/),
    hostLine: find(/^ +(TOOLFERRY_TOKEN=.*)/m),
    curlLine: find(/^ +(curl .*)/m),
    clientToken: find(/TOOLFERRY_TOKEN=(\S+)/),
    agentToken: find(/Bearer ([\w.-]+)/),
    /** A token under `SECRET`: a client's, unless `can` says otherwise. */
    token: (conversation: string, can?: any, subject = "tester") =>
      new Tokens(SECRET).issue({ subject, conversations: [conversation], can }),
    async close() {
      child.kill("SIGKILL");
      await ended;
    },
  };
}
