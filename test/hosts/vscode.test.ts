import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promptStore } from "toolferry/client";
import { expect, onTestFinished, test } from "vitest";
import { CHROMIUM } from "../support/browser.js";
import { CODE_SERVER, openVsCode } from "../support/code-server.js";
import { needs } from "../support/needs.js";
import { startServer } from "../support/pair.js";
import { ROOT } from "../support/run-example.js";
import { projectWith, run } from "./packed.js";

const EXAMPLE = join(ROOT, "examples/vscode");
const VSCE = needs(join(EXAMPLE, "node_modules/.bin/vsce"));
const SAVED = '{\n  "name": "shop",\n  "port": 80\n}\n';
const PATIENT = { timeout: 120_000, interval: 200 };

/** Packs the example as a fork would: beside the packed package, outside the checkout. */
async function packedExtension(project: string): Promise<string> {
  const fork = join(project, "fork");
  for (const name of ["src", "package.json"]) cpSync(join(EXAMPLE, name), join(fork, name), { recursive: true });
  symlinkSync(join(EXAMPLE, "node_modules"), join(fork, "node_modules"));
  await run("npm", ["run", "package"], { cwd: fork });
  return join(fork, "toolferry.vsix");
}

// One story, since VS Code takes longer to start than all of its steps.
test.skipIf(!CODE_SERVER || !CHROMIUM || !VSCE)("the extension in a real VS Code", { timeout: 900_000 }, async () => {
  const project = await projectWith();
  const folder = join(project, "shop");
  const onDisk = (name: string) => readFileSync(join(folder, name), "utf8");
  mkdirSync(folder);
  writeFileSync(join(folder, "config.json"), SAVED);
  const {
    server,
    url,
    conversation,
    call,
    join: connect,
  } = await startServer({
    secret: "a secret of thirty-two characters",
    resumeWindowMs: 300_000,
    timeoutMs: 300_000,
  });
  const vsix = await packedExtension(project);
  const { page, picker, choose, status, command, type } = await openVsCode({
    home: join(project, "home"),
    vsix,
    folder,
  });
  const textOf = async (name: string, args = {}) => (await call(name, args)).text;
  const buffer = () => textOf("read", { path: "config.json" });
  const approval = page.locator(".tab", { hasText: "Allow?" });
  async function answer(name: string) {
    await approval.waitFor();
    await page.locator(".editor-actions").getByRole("button", { name, exact: true }).click();
    await approval.waitFor({ state: "detached" });
  }
  const edit = (old_string: string, new_string: string, turnId?: string) =>
    call("edit", { path: "config.json", old_string, new_string }, { turnId });
  const openFile = async () => {
    await page.locator(".explorer-folders-view").getByText("config.json").dblclick();
    await page.locator(".editor-instance .view-lines", { hasText: "shop" }).click();
  };
  async function signIn(address: string, token: string) {
    await command("Connect to a Server");
    await type("wss://agent.example.com", address);
    await type("Token", token);
  }

  // It stands by for the open folder.
  await status("Agent: off");
  await signIn(url, await server.issueToken({ subject: "ada" }));
  await status("Agent: ready");
  expect(await server.devices("ada")).toMatchObject([{ connected: true, info: { root: folder } }]);
  await conversation.invite({ subject: "ada" });
  expect(await textOf("grep", { pattern: "port" })).toContain("config.json");

  // The agent sees an unsaved buffer, its selection and its problems.
  await openFile();
  for (const key of ["Control+Home", "ArrowDown", "ArrowDown", "End", "8", "0", ",", "Shift+Home"]) {
    await page.keyboard.press(key);
  }
  await expect.poll(async () => (await call("selection")).output, PATIENT).toMatchObject({ text: '"port": 8080,' });
  await expect.poll(() => textOf("diagnostics"), PATIENT).toContain("config.json:3: Error: Trailing comma");
  expect(await buffer()).toContain('"port": 8080,');

  // Allow on the diff changes the buffer and not the disk, and the editor's undo takes it back.
  const allowed = edit("8080,", "8080");
  await approval.waitFor();
  await page.locator(".monaco-diff-editor .line-delete").first().waitFor();
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  await answer("Allow");
  expect(await allowed).toMatchObject({ ok: true });
  expect(await buffer()).toContain('"port": 8080\n');
  expect(onDisk("config.json")).toBe(SAVED);
  await openFile();
  await page.keyboard.press("Control+Z");
  await expect.poll(buffer, PATIENT).toContain('"port": 8080,');

  // Deny, on a change to two files.
  const denied = call("patch", {
    patch: "*** Begin Patch\n*** Add File: a.txt\n+a\n*** Add File: b.txt\n+b\n*** End Patch",
  });
  await answer("Deny");
  expect(await denied).toMatchObject({ error: { code: "denied", ran: "no" } });

  // A command's output shows while it runs.
  const ran = call("bash", { command: "mkdir out; echo $((6 * 7))nd; until [ -e done ]; do sleep 0.1; done" });
  await answer("Allow");
  await page.locator(".panel .view-lines", { hasText: "42nd" }).waitFor();
  writeFileSync(join(folder, "done"), "");
  expect(await ran).toMatchObject({ ok: true });

  // Questions are pickers.
  const questions = [{ question: "Which port?", options: [{ label: "80" }, { label: "443" }] }, { question: "Why?" }];
  const asked = call("ask_user", { questions });
  await choose("443");
  await picker.getByText("Why?").waitFor();
  await picker.locator("input[type=text]").fill("TLS");
  await page.keyboard.press("Enter");
  expect((await asked).output.answers).toMatchObject([{ selected: ["443"] }, { other: "TLS" }]);

  // A question that is withdrawn closes, and so does an approval that a phone answers.
  const withdraw = new AbortController();
  const withdrawn = call("ask_user", { questions }, { signal: withdraw.signal });
  await picker.getByText("Which port?").waitFor();
  withdraw.abort();
  await picker.waitFor({ state: "hidden" });
  expect(await withdrawn).toMatchObject({ error: { code: "cancelled" } });

  const phone = promptStore();
  const phoneClient = await connect({ token: await server.issueToken({ subject: "ada", conversations: ["c1"] }) });
  await phoneClient.listen("c1", { approve: phone.approve });
  await conversation.setPolicy({ ask: ["diagnostics"] });
  const elsewhere = call("diagnostics");
  await approval.waitFor();
  await expect.poll(() => phone.getSnapshot()[0]?.answer(true), PATIENT).toBe(true);
  await approval.waitFor({ state: "detached" });
  expect(await elsewhere).toMatchObject({ ok: true });
  await phoneClient.close();
  await conversation.setPolicy({});

  // Reload Window in the middle of a turn: the open prompts come back, and the turn can be undone whole.
  const written = call("write", { path: "notes.txt", content: "Port 8080.\n" }, { turnId: "turn_2" });
  await answer("Allow");
  expect(await written).toMatchObject({ ok: true });
  const interrupted = edit("8080,", "8080", "turn_2");
  await approval.waitFor();
  await Promise.all([page.waitForEvent("load"), command("Reload Window")]);
  await answer("Allow");
  expect(await interrupted).toMatchObject({ ok: true });

  await command("Focus on Agent's Last Turn View");
  const lastTurn = page.getByRole("tree", { name: "Agent's Last Turn" }).getByRole("treeitem");
  await expect
    .poll(async () => (await lastTurn.allTextContents()).sort(), PATIENT)
    .toEqual(["config.jsonedited", "notes.txtcreated"]);
  await command("Undo the Last Turn");
  await expect.poll(buffer, PATIENT).toContain('"port": 8080,');
  await expect
    .poll(() => call("read", { path: "notes.txt" }), PATIENT)
    .toMatchObject({ error: { category: "not_found" } });

  // The example's own agent, on a server of its own.
  await openFile();
  for (const key of ["Control+Home", "ArrowDown", "End", "Shift+Home"]) await page.keyboard.press(key);
  const agent = spawn(process.execPath, ["--import", "tsx", "examples/vscode/agent.ts"], { cwd: ROOT });
  onTestFinished(() => void agent.kill());
  const exited = once(agent, "close");
  let printed = "";
  agent.stdout.on("data", (data) => (printed += data));
  await expect.poll(() => printed.split("\n").length, PATIENT).toBeGreaterThan(3);
  const [, address, token] = printed.split("\n");
  await signIn(address, token);
  await answer("Allow");
  expect(await exited).toEqual([0, null]);
  await page.locator(".editor-instance .view-lines", { hasText: "SHOP" }).waitFor();
});
