import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";
import { emptyFolder } from "../os/shell/start-shell.js";
import { ROOT } from "../support/run-example.js";
import { transpiled } from "../support/transpiled.js";
import { reader } from "../terminal/terminal.js";

const quoted = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;

/** The CLI as a process of its own. With `script`, the path of util-linux's program of that name, it has a terminal. */
export function startCli(args: string[], { env = {}, script }: { env?: object; script?: string } = {}) {
  const direct = [process.execPath, transpiled("cli/main.ts"), ...args];
  const [program, ...rest] = script ? [script, "-qefc", `exec ${direct.map(quoted).join(" ")}`, "/dev/null"] : direct;
  // `serve` and `host --sandbox` probe the sandbox, which looks at the home folder.
  const HOME = emptyFolder();
  const child = spawn(program, rest, { cwd: ROOT, env: { ...process.env, HOME, TOOLFERRY_TOKEN: "", ...env } });
  const printed = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"])
    child[name].setEncoding("utf8").on("data", (data) => (printed[name] += data));
  const ended = once(child, "close").then(([code]) => ({ code, ...printed }));
  onTestFinished(async () => {
    child.kill();
    await ended;
  });
  return { child, ended, ...reader(() => printed.stdout) };
}
