import { spawnSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { type ShellOptions, shellTools } from "../../../client/os/shell/index.js";
import { startPair, until } from "../../support/pair.js";

export function emptyFolder(): string {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "toolferry-shell-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  return root;
}

/** A connected pair with the shell tools, on an empty folder. */
export async function startShell(options: ShellOptions = {}, pairOptions = {}) {
  const root = emptyFolder();
  const tools = shellTools({ root, ...options });
  const pair = await startPair({ tools, listen: { trust: "full" }, ...pairOptions });
  const bash = (command, args = {}, dispatch = {}) => pair.call("bash", { command, ...args }, dispatch);
  return { ...pair, root, tools, bash };
}

/** Starts a task. `sees` waits until the task has printed a text, and gives its output then. */
export async function startTask({ bash, call }, command: string, args = {}) {
  const started = await bash(command, { background: true, ...args });
  expect(started.error).toBeUndefined();
  const id = started.output.task_id;
  const wait = (args = {}) => call("task_wait", { task_id: id, ...args });
  const type = (text, args = {}) => call("task_input", { task_id: id, text, ...args });
  const sees = (text: string) =>
    until(async () => {
      const { output } = await wait({ timeout_ms: 0 });
      expect(output.stdout + output.stderr).toContain(text);
      return output;
    });
  return { id, wait, type, sees };
}

/** Those of the processes that still run. A zombie does not: in a container nothing may reap it. */
export function living(pids: number[]): number[] {
  const { stdout, error } = spawnSync("ps", ["-o", "pid=", "-o", "state=", "-p", pids.join()], { encoding: "utf8" });
  if (error) throw error;
  return Array.from(stdout.matchAll(/(\d+) +[^Z\s]/g), ([, pid]) => Number(pid));
}

export function pidsIn(text: string): number[] {
  return Array.from(text.matchAll(/^pid (\d+)$/gm), ([, pid]) => Number(pid));
}

/** An `onProgress`, and a wait for `count` lines of "pid N" to pass through it. */
export function watchPids(count: number) {
  let text = "";
  return {
    onProgress: (update) => {
      text += update.stdout ?? "";
    },
    async pids() {
      await until(() => expect(pidsIn(text)).toHaveLength(count));
      return pidsIn(text);
    },
  };
}

/** A process that prints its id once it is in place, and then sleeps. */
export const SLEEPER = `sh -c 'echo "pid $$"; exec sleep 90'`;
/** The same, but it lets go of the command's stdout and stderr. */
const QUIET_SLEEPER = `sh -c 'exec 3>&1 > /dev/null 2>&1; echo "pid $$" >&3; exec sleep 90 3>&-'`;
const IN_NEW_SESSION = `perl -MPOSIX -e 'setsid; exec @ARGV'`;

/** Ways for a command to start one child in the background. Each of the last four can be found in one way only. */
export const CHILDREN = {
  plain: `${SLEEPER} &`,
  "that ignores SIGTERM": `(trap '' TERM; exec ${SLEEPER}) &`,
  "in its own process group": `set -m; ${SLEEPER} & set +m;`,
  "in its own session, orphaned": `(${IN_NEW_SESSION} ${QUIET_SLEEPER} &);`,
  "without its environment, orphaned": `(env -i ${QUIET_SLEEPER} &);`,
  "in its own session, without its environment, orphaned": `(env -i ${IN_NEW_SESSION} ${SLEEPER} &);`,
  "in its own session, without its environment or its output": `(env -i ${IN_NEW_SESSION} ${QUIET_SLEEPER}; :) &`,
};
