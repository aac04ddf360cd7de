import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { shellTools } from "../../../client/os/shell/index.js";
import { shellToolSpecs } from "../../../protocol/builtin/shell.js";
import { emptyFolder, startShell } from "./start-shell.js";

test.each(["msgpack", "json"])("a non-zero exit is a result, with both streams (%s)", async (codec) => {
  const { bash } = await startShell({}, { codec });
  const outcome = await bash("echo out; echo err >&2; exit 3");
  expect(outcome.ok).toBe(true);
  expect(outcome.output).toEqual({ stdout: "out\n", stderr: "err\n", exit_code: 3 });
  expect(outcome.text).toBe("out\n[stderr]\nerr\n[exit code 3]");
});

test.each([
  ["true", "(no output)", 0],
  ["printf '\\033[31mred\\033[0m\\n'", "red", 0],
  ["kill -KILL $$", "(no output)\n[exit code 137, ended by SIGKILL]", 137],
  ["kill 0", "(no output)\n[exit code 143, ended by SIGTERM]", 143],
  ["--version", expect.stringContaining("--version: command not found"), 127],
  ["echo 'open", expect.stringContaining("unexpected EOF"), 2],
  ["cat <<'EOF'\n$HOME `x`\nEOF", "$HOME `x`", 0],
  ["yes | head -1", "y", 0],
  ["echo a > /dev/stdout; echo b | tee /dev/stderr", "a\nb\n[stderr]\nb", 0],
])("the model reads the result of %j", async (command, text, exit_code) => {
  const { bash } = await startShell();
  expect(await bash(command)).toMatchObject({ ok: true, text, output: { exit_code } });
});

test("each command starts afresh in the root", async () => {
  const { bash, root } = await startShell();
  await bash("mkdir sub && cd sub && export LEFT=1");
  expect((await bash('echo "$PWD [$LEFT]"; ls')).output.stdout).toBe(`${root} []\nsub\n`);
});

test("a command has no input and no terminal to wait for", async () => {
  const { bash } = await startShell();
  const { output } = await bash('cat; read -r line; echo "read $?"; read -r line < /dev/tty; echo "tty $?"');
  expect(output.stdout).toBe("read 1\ntty 1\n");
});

test("git opens no editor, whatever it is set up to use", async () => {
  const { bash } = await startShell();
  const git = "git -c user.name=a -c user.email=a@example.com -c core.editor='sleep 90 #'";
  const { output } = await bash(`git init -q && ${git} commit --allow-empty`);
  expect(output).toMatchObject({ exit_code: 1, stderr: expect.stringContaining("empty commit message") });
});

test("a call's PATH does not choose the shell", async () => {
  const { bash, root } = await startShell();
  writeFileSync(join(root, "bash"), "#!/bin/sh\necho impostor\n", { mode: 0o755 });
  expect((await bash("echo real", { env: { PATH: root } })).text).toBe("real");
});

test("commands run side by side, each with its own output", async () => {
  const { bash } = await startShell();
  const numbers = Array.from({ length: 20 }, (_, n) => String(n));
  const barrier = "set -- *; while [ $# -lt 20 ]; do sleep 0.05; set -- *; done";
  const outcomes = await Promise.all(numbers.map((n) => bash(`: > ${n}; ${barrier}; echo ${n}`)));
  expect(outcomes.map((outcome) => outcome.text)).toEqual(numbers);
});

test.each([
  [{ command: "touch ran \0" }, "NUL"],
  [{ command: `touch ran # ${"é".repeat(64_000)}` }, "128000 is the most"],
  [{ env: { "A=B": "c" } }, '"A=B" is not a variable name'],
  [{ env: { A: "\0" } }, "NUL"],
  [{ timeout_ms: 600_001 }, "timeout_ms"],
  [{ timeout: 5 }, "timeout"],
])("bad arguments are refused with the cause (%#)", async (args, cause) => {
  const { bash, root } = await startShell();
  const { error } = await bash("touch ran", args);
  expect(error).toMatchObject({ code: "invalid_arguments", ran: "no", message: expect.stringContaining(cause) });
  expect(existsSync(join(root, "ran"))).toBe(false);
});

test("a command of the largest size runs", async () => {
  const { bash } = await startShell();
  expect((await bash("echo ok #".padEnd(128_000, "x"))).text).toBe("ok");
});

test("a missing root is named, and works again once it is back", async () => {
  const { bash, root } = await startShell();
  rmSync(root, { recursive: true });
  expect((await bash("true")).error).toMatchObject({
    ran: "no",
    category: "not_found",
    message: expect.stringContaining(root),
  });
  mkdirSync(root);
  expect((await bash("true")).ok).toBe(true);
});

test.each([
  ["run", { listen: { trust: "full" } }],
  ["prepared by the client", { listen: { trust: "auto" } }],
  ["prepared for the server", { server: { policy: { trust: "auto" } } }],
])("a bash that is missing, or that the system cannot start, did not run when %s", async (_, pair) => {
  const bashPath = join(emptyFolder(), "broken");
  const { bash } = await startShell({ bashPath }, pair);
  const notRun = (text) => ({
    code: "unavailable",
    ran: "no",
    retryable: false,
    message: expect.stringContaining(text),
  });
  expect((await bash("true")).error).toMatchObject(notRun("bashPath"));
  writeFileSync(bashPath, "#!/no/such/interpreter\n", { mode: 0o755 });
  expect((await bash("true")).error).toMatchObject(notRun("could not start bash"));
  expect((await bash("true", { background: true })).error).toMatchObject(notRun("could not start bash"));
});

test("a server can pin the specs, and waits longer than any command may run", async () => {
  const { bash, conversation } = await startShell({}, { server: { clientTools: Object.values(shellToolSpecs) } });
  expect((await conversation.tools()).map(({ name, effect }) => `${name} ${effect}`)).toEqual([
    "bash destructive",
    "task_cancel write",
    "task_input destructive",
    "task_list read",
    "task_wait read",
  ]);
  expect((await bash("echo hi")).text).toBe("hi");
  for (const { timeoutMs, inputSchema } of [shellToolSpecs.bash, shellToolSpecs.task_wait] as any[]) {
    expect(timeoutMs).toBeGreaterThan(inputSchema.properties.timeout_ms.maximum);
  }
});

test("with no trust mode set and nobody to ask, a command does not run", async () => {
  const { bash, call, root } = await startShell({}, { listen: {} });
  expect((await bash("touch ran")).error).toMatchObject({ code: "denied", ran: "no" });
  expect(existsSync(join(root, "ran"))).toBe(false);
  expect((await call("task_list")).ok).toBe(true);
});

test("prepare gives one line that hides nothing, and the whole command", async () => {
  const prepare = (args) => shellTools({ root: "." })[0].prepare(args, { conversationId: "c" } as any) as any;
  expect(await prepare({ command: "ls\nrm x\r\u202e", env: { A: "it's" }, background: true })).toMatchObject({
    effect: "destructive",
    command: "export A='it'\\''s'\nls\nrm x\r\u202e",
    summary: "Run in the background with A set: ls ⏎ rm x\\u{d}\\u{202e}",
    preview: "export A='it'\\''s'\nls\nrm x\r\u202e",
  });
  expect((await prepare({ command: `ls${" ".repeat(200)}; rm x` })).summary).toMatch(/… \(88 more characters\)$/);
  await expect(prepare({ command: "\0" })).rejects.toThrow("NUL");
});

test.each([
  [{ allowenv: [] }, 'Did you mean "allowEnv"?'],
  [{ allowEnv: "A" }, "allowEnv must be an array"],
  [{ env: { A: 1 } }, '"A" must be a string'],
  [{ maxOutputChars: 5 }, "maxOutputChars must be a number from 100"],
  [{ maxTasks: -1 }, "maxTasks"],
  [{ bashPath: "" }, "bashPath"],
  [{ root: undefined }, "root"],
])("the option %j is refused", (options, message) => {
  expect(() => shellTools({ root: ".", ...options } as any)).toThrow(message);
});
