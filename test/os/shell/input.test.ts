import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { denial, FOR_CONVERSATION, person } from "../../support/approvals.js";
import { emptyFolder, startShell, startTask } from "./start-shell.js";

test("cwd is a folder inside the roots, as it was typed", async () => {
  const { bash, root } = await startShell();
  mkdirSync(join(root, "it's here"));
  symlinkSync(emptyFolder(), join(root, "link"));
  for (const cwd of ["it's here", "./it's here/", join(root, "it's here")]) {
    expect((await bash('pwd -P; echo "$PWD"', { cwd })).text).toBe(`${root}/it's here\n${root}/it's here`);
  }
  for (const cwd of ["", "."]) expect((await bash("pwd", { cwd })).text).toBe(root);
  for (const cwd of ["..", "link"]) expect((await bash("pwd", { cwd })).error.code).toBe("denied");
  expect((await bash("pwd", { cwd: "missing" })).error).toMatchObject({ category: "not_found" });
});

test("a command is judged in its cwd, and a grant for one folder does not cover another", async () => {
  const someone = person(FOR_CONVERSATION, false, false);
  const { bash, root } = await startShell({}, { listen: { approve: someone.approve } });
  mkdirSync(join(root, "web"));
  writeFileSync(join(root, "web/kept"), "text");
  expect((await bash("mkdir -p a", { cwd: "web" })).ok).toBe(true);
  expect((await bash("mkdir -p b", { cwd: "web" })).ok).toBe(true);
  expect(await bash("mkdir -p a")).toMatchObject(denial("refused"));
  await bash("echo x > kept", { cwd: "web" });
  expect(someone.asked).toMatchObject([
    { summary: "Run in ./web: mkdir -p a", preview: "cd './web'\nmkdir -p a" },
    { summary: "Run: mkdir -p a" },
    { effect: "destructive", reason: "It replaces web/kept." },
  ]);
});

test("with from, each piece of both streams is read once, and the text says how to go on", async () => {
  const task = await startTask(
    await startShell(),
    'echo one; read -r; echo "twö 😀"; echo err >&2; read -r; echo three',
  );
  await task.sees("one");
  const first = await task.wait({ from: 0, timeout_ms: 0 });
  expect(first.text).toBe(`one\n[${task.id}: still running. For what it prints next, use task_wait with from: 4]`);
  await task.type("\n");
  await task.sees("err");
  const second = (await task.wait({ from: first.output.next, timeout_ms: 0 })).output;
  expect(second).toMatchObject({ stdout: "twö 😀\n", stderr: "err\n" });
  expect((await task.wait({ from: second.next, timeout_ms: 0 })).output).toMatchObject({
    stdout: "",
    next: second.next,
  });
  await task.type("\n");
  expect((await task.wait({ from: second.next })).text).toBe(`three\n[${task.id}: exit code 0]`);
  expect((await task.wait({ from: 999 })).error).toMatchObject({ code: "invalid_arguments" });
});

test("a position whose output is no longer kept says how much is missing", async () => {
  const task = await startTask(await startShell({ maxOutputChars: 1000 }), "seq 100000");
  await task.sees("100000");
  const { text, output } = await task.wait({ from: 1 });
  expect(text).toMatch(/\n100000\n\[\d+ characters came before this output, and are no longer kept\]/);
  expect(output.next).toBe(588_895);
});

test("input reaches a task's stdin, by name too, until end closes it", async () => {
  const task = await startTask(await startShell(), "head -1 /dev/stdin; echo next; wc -c; sleep 90");
  await task.type("héllo\n");
  await task.sees("héllo\nnext");
  await task.type("abc", { end: true });
  await task.sees("next\n3");
  expect((await task.type("more")).error.message).toContain("is closed");
  expect((await task.type("")).error.code).toBe("invalid_arguments");
});

test("task_input gives the output that has not been reported, and refuses a task that has ended", async () => {
  const task = await startTask(await startShell(), 'echo "Name?"; read -r name; echo "Hello, $name"');
  await task.sees("Name?");
  const { output } = await task.type("Ada\n");
  expect(output.stdout + (await task.wait({ from: output.next })).output.stdout).toBe("Hello, Ada\n");
  expect((await task.type("again\n")).error.message).toContain("has ended (exit code 0)");
});

test("input that a task does not read is bounded", async () => {
  const task = await startTask(await startShell(), "sleep 90");
  const outcomes = await Promise.all(Array.from({ length: 40 }, () => task.type(`${"x".repeat(31_999)}\n`)));
  expect(outcomes.at(-1).error).toMatchObject({ code: "limit_reached", ran: "no" });
});

test("in auto, all input to a shell is asked about, and plan mode refuses it", async () => {
  const someone = person(true, false, true);
  const shell = await startShell({}, { listen: { trust: "auto", approve: someone.approve } });
  const task = await startTask(shell, "bash");
  expect(await task.type("touch refused\n")).toMatchObject(denial("refused"));
  await task.type("echo allowed\n");
  await task.sees("allowed");
  expect(someone.asked[1]).toMatchObject({ name: "task_input", effect: "destructive", preview: "touch refused\n" });
  await shell.listener.setTrust("plan");
  expect(await task.type("ls\n")).toMatchObject(denial("trust_mode"));
  expect(existsSync(join(shell.root, "refused"))).toBe(false);
});

test.each([
  [["rm kept\n"], false],
  [["r", "m kept\n"], false],
  [["r\\\n", "m kept\n"], false],
  [["rm kept\n)\n"], false],
  [["r", "x\x7fm kept\n"], true],
  [["echo \x03rm kept\n"], true],
])("typing %j into a shell that a script hides is asked about in auto", async (pieces, tty) => {
  const someone = person(false);
  const shell = await startShell({}, { listen: { trust: "auto", approve: someone.approve } });
  writeFileSync(join(shell.root, "kept"), "text");
  writeFileSync(join(shell.root, "script"), "exec bash --norc", { mode: 0o755 });
  const task = await startTask(shell, "./script", { tty, env: { HISTFILE: "" } });
  for (const piece of pieces.slice(0, -1)) expect((await task.type(piece)).ok).toBe(true);
  expect(await task.type(pieces.at(-1))).toMatchObject(denial("refused"));
  expect(someone.asked).toMatchObject([{ effect: "destructive" }]);
});

test("halves of a command that are approved side by side are not both typed", async () => {
  const someone = person(true);
  const task = await startTask(await startShell({}, { listen: { approve: someone.approve } }), "bash");
  const typing = [task.type("echo one"), task.type("two\n")];
  const [first, second] = [await someone.next(), await someone.next()];
  first.answer(true);
  await typing[0];
  second.answer(true);
  expect((await typing[1]).error).toMatchObject({ category: "conflict" });
});

test("a line inside an open quote is shown with the start of its command", async () => {
  const someone = person(true, true, false);
  const task = await startTask(await startShell({}, { listen: { approve: someone.approve } }), "bash");
  await task.type('echo "a\n');
  await task.type('"; git push #"\n');
  expect(someone.asked[2].preview).toBe('echo "a\n"; git push #"\n');
});

test("in ask, one grant covers the answers to one task, and no deletion", async () => {
  const someone = person(FOR_CONVERSATION, false, false);
  const shell = await startShell({}, { listen: { approve: someone.approve } });
  const [task, other] = [await startTask(shell, "cat"), await startTask(shell, "cat")];
  for (const text of ["y\n", "print(6 * 7)\n", "6*7\n"]) expect((await task.type(text)).ok).toBe(true);
  expect(await task.type("rm -r src\n")).toMatchObject(denial("refused"));
  expect(await other.type("y\n")).toMatchObject(denial("refused"));
});
