import { spawn } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { listFromPs } from "../../../client/process/process-table.js";
import { CHILDREN, living, pidsIn, SLEEPER, startShell, watchPids } from "./start-shell.js";

/** Runs a command, and lets its timeout of a minute pass once it has printed a pid. */
async function timeOut(bash, command: string) {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const { onProgress, pids } = watchPids(1);
  const outcome = bash(command, { timeout_ms: 60_000 }, { onProgress });
  await pids();
  vi.advanceTimersByTime(60_000);
  return outcome;
}

test.each(Object.entries(CHILDREN))("cancelling ends the shell and a child %s", async (_, child) => {
  const { bash } = await startShell();
  const { onProgress, pids } = watchPids(2);
  const controller = new AbortController();
  const outcome = bash(`${child} echo "pid $$"; sleep 90`, {}, { onProgress, signal: controller.signal });
  const started = await pids();
  expect(living(started)).toHaveLength(2);
  controller.abort();
  const { error, output } = await outcome;
  expect(error.code).toBe("cancelled");
  expect(pidsIn(output.stdout)).toEqual(started);
  await expect.poll(() => living(started)).toEqual([]);
});

test("a timeout keeps the output so far, runs no more of the command, and leaves nothing", async () => {
  const { bash, root } = await startShell();
  const command = `echo careful >&2; echo "pid $$"; sleep 90; touch later`;
  const { error, output, text } = await timeOut(bash, command);
  expect(error).toMatchObject({ code: "timeout", ran: "yes", message: expect.stringContaining("60000 ms") });
  expect(output).toEqual({ stdout: expect.stringMatching(/^pid \d+\n$/), stderr: "careful\n", exit_code: null });
  expect(text).toContain("careful");
  expect(living(pidsIn(output.stdout))).toEqual([]);
  expect(existsSync(join(root, "later"))).toBe(false);
});

test("a cancelled command may clean up, and what it prints then changes nothing", async () => {
  const { bash, root } = await startShell();
  const { onProgress, pids } = watchPids(1);
  const controller = new AbortController();
  const command = `trap 'echo late; : > cleaned' TERM; ${SLEEPER} & wait`;
  const outcome = bash(command, {}, { onProgress, signal: controller.signal });
  const [pid] = await pids();
  controller.abort();
  await expect.poll(() => existsSync(join(root, "cleaned"))).toBe(true);
  expect((await bash("echo next")).text).toBe("next");
  expect((await outcome).output.stdout).toBe(`pid ${pid}\n`);
});

test("a command that ignores SIGTERM and keeps starting children is ended with them all", async () => {
  const { bash, root } = await startShell();
  const loop = `for n in {1..300}; do sleep 90 & echo "pid $!" >> pids; sleep 0.01; ((n == 2)) && echo "pid $$"; done`;
  expect((await timeOut(bash, `trap '' TERM; set -m; ${loop}; wait`)).error.code).toBe("timeout");
  const started = pidsIn(readFileSync(join(root, "pids"), "utf8"));
  expect(started.length).toBeGreaterThan(1);
  expect(living(started)).toEqual([]);
});

test("ending one command spares other commands, what they left, and the host's own children", async () => {
  const { bash, call } = await startShell();
  const own = spawn("sleep", ["90"]);
  onTestFinished(() => void own.kill());
  const left = pidsIn((await bash('sleep 90 & echo "pid $!"')).output.stdout);
  const { task_id } = (await bash("sleep 90", { background: true })).output;
  expect((await bash("sleep 90", { timeout_ms: 50 })).error.code).toBe("timeout");
  expect(living([own.pid, ...left])).toHaveLength(2);
  expect((await call("task_wait", { task_id, timeout_ms: 0 })).output.status).toBe("running");
});

test("a call ends with its shell, and a child that holds its output can go on printing", async () => {
  const { bash, root } = await startShell();
  const child = "until [ -e go ]; do sleep 0.01; done; seq 100000 && touch printed";
  expect((await bash(`(${child}) & echo done`)).output).toEqual({ stdout: "done\n", stderr: "", exit_code: 0 });
  writeFileSync(join(root, "go"), "");
  await expect.poll(() => existsSync(join(root, "printed"))).toBe(true);
});

test("closing a listener ends its commands, its tasks and what finished commands left, and no other's", async () => {
  const { bash, root, listener } = await startShell();
  const other = await startShell();
  const spared = pidsIn((await other.bash('sleep 90 & echo "pid $!"')).output.stdout);
  const children = Object.values(CHILDREN);
  const allStarted = `until [ $(wc -l < pids) = ${children.length} ]; do sleep 0.01; done`;
  await bash(`exec >> pids; ${children.join(" ")} ${allStarted}`);
  await bash(`${SLEEPER} >> pids`, { background: true });
  const running = bash(`${SLEEPER} >> pids`);
  const started = () => pidsIn(readFileSync(join(root, "pids"), "utf8"));
  await expect.poll(() => living(started())).toHaveLength(children.length + 2);

  await listener.close();
  expect((await running).ok).toBe(false);
  await expect.poll(() => living(started())).toEqual([]);
  expect(living(spared)).toEqual(spared);
});

test("the watchdog goes with its listener", async () => {
  const { bash, listener } = await startShell();
  const watchdogs = () =>
    listFromPs().filter((entry) => entry.parent === process.pid && entry.inherits("toolferry-watchdog"));
  await bash("true");
  await expect.poll(watchdogs).toHaveLength(1);
  await listener.close();
  await expect.poll(watchdogs).toEqual([]);
});

test("ps, which stands in for /proc on macOS, tells a process's parent, group and environment", async () => {
  const child = spawn("sleep", ["90"], { detached: true, env: { ...process.env, SHELL_TEST_MARK: "1" } });
  onTestFinished(() => void child.kill());
  const entry = listFromPs().find(({ pid }) => pid === child.pid);
  expect(entry).toMatchObject({ parent: process.pid, leader: child.pid, started: expect.stringMatching(/ \d{4}$/) });
  expect([entry.inherits("SHELL_TEST_MARK="), entry.inherits("SHELL_TEST_OTHER=")]).toEqual([true, false]);
});
