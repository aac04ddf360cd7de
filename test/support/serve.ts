import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";
import { Tokens } from "../../server/transport/tokens.js";
import { reader } from "../terminal/terminal.js";
import { reservePort } from "./ports.js";
import { ROOT } from "./run-example.js";
import { transpiled } from "./transpiled.js";

export const SECRET = "a secret for tests, of more than 32 bytes";

/**
 * `toolferry serve` as a child on a free port, with `SECRET` unless `env` says otherwise. It ends with the test.
 * `program` is the arguments by which `node` runs the CLI.
 */
export async function startServe(args?: string[], env?: object, program?: string[]) {
  const serve = await launchServe(args, env, program);
  onTestFinished(serve.close);
  return serve;
}

/** The same for `beforeAll`: the caller must `close()` it. */
export async function launchServe(args: string[] = [], env: object = {}, program = [transpiled("cli/main.ts")]) {
  const command = [...program, "serve", "--port", String(await reservePort()), ...args];
  const child = spawn(process.execPath, command, {
    cwd: ROOT,
    // `serve` probes the sandbox, which looks at the home folder.
    env: { ...process.env, HOME: "/nonexistent", TOOLFERRY_SECRET: SECRET, ...env },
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
