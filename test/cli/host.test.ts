import { existsSync } from "node:fs";
import { join } from "node:path";
import { createToolServer } from "toolferry/server";
import { describe, expect, onTestFinished, test } from "vitest";
import { folderWith } from "../os/files/workspace.js";
import { living, SLEEPER, watchPids } from "../os/shell/start-shell.js";
import { needs } from "../support/needs.js";
import { startServer } from "../support/pair.js";
import { KEY } from "../terminal/terminal.js";
import { startCli } from "./start-cli.js";

const secret = "0123456789abcdef".repeat(2);

async function startHost(flags: string[] = [], { env, script, conversation = "c1" }: any = {}) {
  // With a resume window, a listener goes at once only if its client says goodbye.
  const started = await startServer({ secret, resumeWindowMs: 600_000 });
  const token = await started.server.issueToken({ subject: "u", conversations: ["c1"] });
  const root = folderWith({ "a.txt": "hello\n" });
  const args = ["host", started.url, "--conversation", conversation, "--root", root, ...flags];
  const cli = startCli(args, { env: { TOOLFERRY_TOKEN: token, ...env }, script });
  const tools = async () => (await started.conversation.tools()).map((tool) => tool.name);
  return { ...started, ...cli, root, tools };
}

test("without a terminal it says so, offers no ask_user, and denies what would be asked", async () => {
  const extra = folderWith({ "b.txt": "extra\n" });
  const { see, call, tools, root, child, ended } = await startHost(["--extra-root", extra, "--name", "laptop"]);
  child.stdin.write(KEY.down + KEY.enter);
  await see("Connected to conversation c1 as laptop");
  await see("No terminal");
  expect(await tools()).not.toContain("ask_user");
  expect((await call("read", { path: "a.txt" }, { listener: "laptop" })).text).toContain("hello");
  await see("→ #1 read a.txt");
  await see("✓ #1 read done");
  expect((await call("read", { path: join(extra, "b.txt") })).text).toContain("extra");
  const denied = await call("bash", { command: "touch made # \x1b[2J\r" });
  expect(denied.error).toMatchObject({ code: "denied", category: "no_approver", ran: "no" });
  await see("Denied, with nobody to ask: bash touch made # ⟨U+001B⟩[2J⟨U+000D⟩");
  expect(existsSync(join(root, "made"))).toBe(false);
  child.kill();
  expect((await ended).stdout).not.toContain("\x1b");
});

test.each(["SIGINT", "SIGTERM"] as const)("%s ends running commands and says goodbye", async (signal) => {
  const { see, call, child, ended, server } = await startHost(["--trust", "full"]);
  await see("Trust: full");
  const { onProgress, pids } = watchPids(2);
  const outcome = call("bash", { command: `${SLEEPER} & ${SLEEPER}` }, { onProgress });
  const running = await pids();
  child.kill(signal);
  expect(await outcome).toMatchObject({ error: { code: "disconnected", ran: "maybe" } });
  expect(await ended).toMatchObject({
    code: 0,
    stderr: "",
    stdout: expect.stringMatching(/bash stopped.*\n.*Goodbye/),
  });
  expect(living(running)).toEqual([]);
  expect(server.stats().listeners).toBe(0);
});

test("commands get the allowed secrets only, and a revoked token ends it with the cause", async () => {
  const env = { A_TOKEN: "a", B_TOKEN: "b" };
  const { see, call, server, ended } = await startHost(["--trust", "full", "--allow-env", "A_TOKEN"], { env });
  await see("Trust: full");
  const { output } = await call("bash", { command: 'echo "$A_TOKEN,$B_TOKEN,$TOOLFERRY_TOKEN"; exit 3' });
  expect(output.stdout).toBe("a,,\n");
  await see("bash exited with code 3");
  await server.revoke({ subject: "u" });
  expect(await ended).toMatchObject({ code: 1, stderr: expect.stringMatching(/revoked.*TOOLFERRY_TOKEN/) });
});

test("it shows a lost connection and the next one", async () => {
  const { see, server, port } = await startHost(["--trust", "plan"]);
  await see("Trust: plan");
  await server.close();
  await see("Reconnecting.");
  const next = createToolServer({ secret });
  onTestFinished(() => next.close());
  await next.listen({ port });
  await see("Reconnected.");
  const outcome = await next.conversation("c1").dispatch({ id: "x", name: "bash", args: { command: "touch x" } });
  expect(outcome).toMatchObject({ error: { category: "trust_mode" } });
  await see("Refused in plan mode: bash touch x");
});

test("it exits with the cause when its listener is closed", async () => {
  const { see, server, join, ended } = await startHost(["--name", "laptop"]);
  await see("Trust: ask");
  const other = await join({ token: await server.issueToken({ subject: "u", conversations: ["c1"] }) });
  await other.listen("c1", { name: "laptop" });
  expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining("replaced") });
});

test.each([
  [{ env: { TOOLFERRY_TOKEN: "" } }, "TOOLFERRY_TOKEN is not set"],
  [{ conversation: "c2" }, "forbidden"],
])("it exits with the cause when it is not let in: %j", async (options, cause) => {
  const { ended } = await startHost([], options);
  expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
});

// Other systems' `script` takes other flags.
const script = process.platform === "linux" ? needs("script") : undefined;

describe.skipIf(!script)("on a terminal", () => {
  test("typing stop ends the running command, and the host stays", async () => {
    const { see, call, child, conversation } = await startHost(["--trust", "full"], { script });
    await see("type stop");
    expect(await conversation.listeners()).toMatchObject([{ info: { trust: "full" } }]);
    const { onProgress, pids } = watchPids(1);
    const sleeping = call("bash", { command: SLEEPER }, { onProgress });
    const running = await pids();
    child.stdin.write(`stop${KEY.enter}`);
    expect((await sleeping).text).toContain("A person stopped this call.");
    await see("Stopped 1 call.");
    await expect.poll(() => living(running)).toEqual([]);
    expect((await call("read", { path: "a.txt" })).ok).toBe(true);
  });

  test("a person approves a command, and Ctrl-C in the next prompt ends everything", async () => {
    const { see, call, child, tools, ended, root } = await startHost([], { script });
    await see("Trust: ask");
    expect(await tools()).toContain("ask_user");
    const { onProgress, pids } = watchPids(1);
    void call("bash", { command: `touch first; ${SLEEPER}` }, { onProgress });
    await see("Deny with feedback");
    child.stdin.write(KEY.down + KEY.enter);
    const running = await pids();

    const second = call("bash", { command: "touch second" });
    await see("Run: touch second");
    await see("Deny with feedback");
    child.stdin.write(KEY.ctrlC);
    expect(await second).toMatchObject({ error: { code: "disconnected", ran: "no" } });
    expect(await ended).toMatchObject({ code: 0, stdout: expect.stringContaining("Goodbye") });
    expect(living(running)).toEqual([]);
    expect(["first", "second"].filter((name) => existsSync(join(root, name)))).toEqual(["first"]);
  });
});
