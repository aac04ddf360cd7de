import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { person } from "../../support/approvals.js";
import { runScript } from "../../support/run-example.js";
import { transpiled } from "../../support/transpiled.js";
import { CHILDREN, emptyFolder, living, pidsIn, startShell, startTask } from "./start-shell.js";

const tty = true;

test("a command with tty has a terminal, and its result is the screen's text", async () => {
  const { bash } = await startShell();
  const command = String.raw`[ -t 0 ] && stty size; printf '\033[31m10%%\r100%%\033[0m\n'; echo err >&2; printf '%0130d\n' 7; exit 3`;
  const screen = `40 120\n100%\nerr\n${"7".padStart(130, "0")}`;
  expect(await bash(command, { tty })).toMatchObject({
    text: `${screen}\n[exit code 3]`,
    output: { stdout: screen, stderr: "", exit_code: 3 },
  });
});

test("a program that is run through tsx has terminals too", async () => {
  const root = emptyFolder();
  const program = `
    import { osTools } from "toolferry/os";
    import { createTestPair } from "toolferry/testing";
    const pair = await createTestPair({ tools: osTools({ root: process.argv[2] }), listen: { trust: "full" } });
    const args = { command: "stty size", tty: true };
    console.log((await pair.conversation.dispatch({ id: "1", name: "bash", args })).text);
    await pair.close();`;
  writeFileSync(join(root, "program.mts"), program);
  expect((await runScript(join(root, "program.mts"), [root])).stdout).toBe("40 120\n");
});

test("without the optional packages, the message says what to install and what to do instead", () => {
  const uninstall = `export const resolve = (name, context, next) => next(name.replace("node-pty", "absent"), context);`;
  const program = `
    (await import("node:module")).register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(uninstall)}`)});
    const { osTools } = await import(${JSON.stringify(pathToFileURL(transpiled("entries/os.ts")))});
    const bash = osTools({ root: "." }).find(({ name }) => name === "bash");
    await bash.prepare({ command: "true", tty: true }, {}).catch((error) => console.log(error.details.ran, error.message));`;
  const printed = execFileSync(process.execPath, ["--input-type=module", "-e", program], { cwd: emptyFolder() });
  expect(String(printed)).toMatch(/^no Not run: .*without tty.*npm install @lydell\/node-pty @xterm\/headless/);
});

test("no output is lost at exit, and a flood says what has scrolled off", async () => {
  const { bash } = await startShell();
  const lines = Array.from({ length: 1500 }, (_, n) => String(n + 1).padStart(60, "0")).join("\n");
  const outcomes = await Promise.all([1, 2, 3, 4, 5].map(() => bash("seq -f %060g 1500", { tty })));
  for (const { output } of outcomes) expect(output.stdout.slice(-14_000)).toBe(lines.slice(-14_000));
  expect((await bash("seq 100000", { tty })).text).toMatch(/^\[Only the last 2000 rows are kept.*\n100000$/s);
});

test("a REPL runs unasked in auto, and from gives only the lines that changed", async () => {
  const shell = await startShell({ env: { NODE_REPL_HISTORY: "" } }, { listen: { trust: "auto" } });
  const repl = await startTask(shell, "node", { tty });
  await repl.sees("Welcome");
  await repl.type("6*7\n");
  const { next } = await repl.sees("42\n>");
  await repl.type('"a".repeat(3)\n');
  await repl.sees("'aaa'\n>");
  expect((await repl.wait({ from: next, timeout_ms: 0 })).output.stdout).toBe(`> "a".repeat(3)\n'aaa'\n>`);
  await repl.type("", { end: true });
  expect((await repl.wait()).output.exit_code).toBe(0);
});

test("an installer gets its y and a password, which is not shown", async () => {
  const script = 'read -rp "Install? [y/n] " a < /dev/tty; read -rsp "Password: " p; echo; echo "$a $(wc -c <<< "$p")"';
  const installer = await startTask(await startShell(), script, { tty });
  await installer.sees("[y/n]");
  await installer.type("y\n");
  await installer.sees("Password:");
  await installer.type("made-up\n");
  expect((await installer.wait()).output.stdout).toBe("Install? [y/n] y\nPassword: \ny 8");
});

test("Ctrl-C interrupts the program, which may carry on", async () => {
  const shell = await startShell();
  const plain = await startTask(shell, "echo ready; exec sleep 90", { tty });
  await plain.sees("ready");
  await plain.type("\x03");
  expect((await plain.wait()).output).toMatchObject({ status: "exited", exit_code: 130 });

  const catching = await startTask(shell, "trap 'echo caught' INT; echo ready; while :; do sleep 0.05; done", { tty });
  await catching.sees("ready");
  await catching.type("\x03");
  expect((await catching.sees("caught")).status).toBe("running");
});

test("a full-screen program gets answers to its queries, and its whole screen is read after a change", async () => {
  const script = String.raw`stty -echo; printf '\033[?1049h\033[Hmenu\033[3;5Hone\033[6n'; read -rd R at
    printf '\033[2;1H%s' "$(tr -dc '0-9;' <<< "$at")"; read -r; printf '\033[3;5Htwo'; read -r`;
  const menu = await startTask(await startShell(), script, { tty });
  const { next } = await menu.sees("menu\n3;8\n    one");
  expect((await menu.wait({ from: next, timeout_ms: 0 })).output.stdout).toBe("");
  await menu.type("\n");
  await menu.sees("two");
  expect((await menu.wait({ from: next, timeout_ms: 0 })).output.stdout).toBe("menu\n3;8\n    two");
});

test("a shell takes no editing keys, which would hide what runs", async () => {
  const someone = person(true);
  const shell = await startShell({ env: { HISTFILE: "" } }, { listen: { trust: "auto", approve: someone.approve } });
  const task = await startTask(shell, "bash --norc", { tty });
  for (const text of ["gi\t push\n", "\x1b[A\n", "git pusx\x7fh\n"]) {
    expect((await task.type(text)).error).toMatchObject({ code: "invalid_arguments", ran: "no" });
  }
  expect((await task.type("\x03")).ok).toBe(true);
});

test("input that a terminal cannot take yet waits, without holding up the host", async () => {
  const shell = await startShell();
  const script = "stty raw -echo; echo ready; until [ -e go ]; do sleep 0.01; done; head -c 96000 | wc -c";
  const task = await startTask(shell, script, { tty });
  await task.sees("ready");
  await Promise.all([1, 2, 3].map(() => task.type("1".repeat(32_000))));
  await shell.bash("touch go");
  expect((await task.wait()).output.stdout).toContain("96000");
});

test("cancelling a terminal's task ends every process", async () => {
  const shell = await startShell();
  const children = Object.values(CHILDREN).slice(0, 5);
  const task = await startTask(shell, `${children.join(" ")} sleep 90`, { tty });
  await expect
    .poll(async () => pidsIn((await task.wait({ timeout_ms: 0 })).output.stdout))
    .toHaveLength(children.length);
  const { output } = await shell.call("task_cancel", { task_id: task.id });
  expect(output.status).toBe("cancelled");
  expect(living(pidsIn(output.stdout))).toEqual([]);
});
