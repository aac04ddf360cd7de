import { execFileSync, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { mkdirSync, renameSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../../support/pair.js";
import { CHILDREN, startTask } from "../shell/start-shell.js";
import { madeUpHome, noBubblewrap, startSandbox } from "./start-sandbox.js";

/** Children of every kind. Their pids mean nothing outside the sandbox, so they are known by how long they sleep. */
function sleepers() {
  const sleep = `sleep 90.${randomInt(1e9)}`;
  const children = Object.values(CHILDREN).map((child) => child.replace("sleep 90", sleep));
  const count = () =>
    execFileSync("ps", ["-eo", "args="], { encoding: "utf8" })
      .split("\n")
      .filter((line) => line === sleep).length;
  return { command: children.join(" "), all: children.length, count };
}

describe.skipIf(noBubblewrap)("processes in the sandbox", () => {
  test("task_cancel ends all of a task's, after a chance to clean up, and no other command's", async () => {
    const shell = await startSandbox(madeUpHome().root);
    const [own, others] = [sleepers(), sleepers()];
    await shell.bash(others.command, { background: true });
    const task = await startTask(shell, `trap 'echo cleaned; exit' TERM; ${own.command} wait`);
    await expect.poll(() => own.count() + others.count()).toBe(2 * own.all);
    const { output } = await shell.call("task_cancel", { task_id: task.id });
    expect(output).toMatchObject({ status: "cancelled", stdout: expect.stringContaining("cleaned") });
    expect([own.count(), others.count()]).toEqual([0, others.all]);
  });

  test("closing the listener ends what finished commands left, and the sandbox itself", async () => {
    const { root } = madeUpHome();
    const { bash, listener } = await startSandbox(root);
    const { command, all, count } = sleepers();
    await bash(command);
    await expect.poll(count).toBe(all);
    const mentionsRoot = () => execFileSync("ps", ["-ewwo", "args="], { encoding: "utf8" }).includes(root);
    expect(mentionsRoot()).toBe(true);
    await listener.close();
    await expect.poll(() => [count(), mentionsRoot()]).toEqual([0, false]);
  });

  test.each(["SIGKILL", "close"])("none is left when the host ends by %s", async (how) => {
    const { root } = madeUpHome();
    const { url, conversation, call } = await startServer();
    const script = fileURLToPath(new URL("host.ts", import.meta.url));
    const host = spawn(process.execPath, ["--import", "tsx", script, url, root], {
      stdio: ["pipe", "inherit", "inherit"],
    });
    onTestFinished(() => void host.kill("SIGKILL"));
    await conversation.waitForListener({ timeoutMs: 40_000 });
    const { command, all, count } = sleepers();
    await call("bash", { command: `${command} wait`, background: true });
    await expect.poll(count).toBe(all);
    if (how === "close") host.stdin.end();
    else host.kill("SIGKILL");
    await expect.poll(() => [count(), host.exitCode ?? host.signalCode]).toEqual([0, how === "close" ? 0 : how]);
  });

  test("a command can end what an earlier one left, and orphans are reaped", async () => {
    const { bash } = await startSandbox(madeUpHome().root);
    const pid = (await bash("sleep 90 & echo $!")).text;
    expect((await bash(`kill ${pid}`)).output.exit_code).toBe(0);
    await expect.poll(async () => (await bash(`test -e /proc/${pid}`)).output.exit_code).toBe(1);
  });

  test("a root that has been replaced is the one that commands see", async () => {
    const { root } = madeUpHome();
    const { bash } = await startSandbox(root);
    await bash("touch old");
    renameSync(root, `${root}-old`);
    mkdirSync(root);
    expect((await bash("touch new; ls")).text).toBe("new");
  });

  test("on a terminal, Ctrl-C interrupts a shell's job and not the sandbox", async () => {
    const shell = await startSandbox(madeUpHome().root);
    const task = await startTask(shell, "bash --norc", { tty: true, env: { PS1: "> " } });
    await task.type("sh -c 'echo $((6*7)); exec sleep 90'\n");
    await task.sees("\n42");
    await task.type("\x03");
    await task.type("echo code $?; exit 5\n");
    expect((await task.wait()).output).toMatchObject({ exit_code: 5, stdout: expect.stringContaining("code 130") });

    const catching = await startTask(shell, "trap 'echo caught' INT; echo ready; until read -r; do :; done", {
      tty: true,
    });
    await catching.sees("ready");
    await catching.type("\x03");
    await catching.type("\n");
    expect((await catching.wait()).output).toMatchObject({ exit_code: 0, stdout: expect.stringContaining("caught") });
  });
});
