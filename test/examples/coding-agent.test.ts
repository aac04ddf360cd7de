import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startProvider } from "../adapters/mock-provider.js";
import { needs } from "../support/needs.js";
import { ROOT, runScript } from "../support/run-example.js";
import { KEY, reader } from "../terminal/terminal.js";

// util-linux's script gives the client a terminal.
const script = process.platform === "linux" ? needs("script") : undefined;

/** It inherits no key or endpoint, so it can reach only the mock. */
function start(program: string, args: string[], env: object) {
  const child = spawn(program, args, { cwd: ROOT, env: { PATH: process.env.PATH, TERM: "xterm", ...env } });
  let printed = "";
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", (data) => (printed += data));
  const ended = once(child, "close");
  onTestFinished(async () => {
    child.kill();
    await ended;
  });
  const { text, see } = reader(() => printed);
  const on = (cue: string, keys: string) => see(cue).then(() => child.stdin.write(keys));
  return { ended, text, see, on, raw: () => printed };
}

const edit = (id: string, from: string, to: string) => ({
  calls: [{ id, name: "edit", args: { path: "sum.js", old_string: from, new_string: to } }],
});

test.skipIf(!script).each([
  ["ANTHROPIC", ""],
  ["OPENAI", "/v1"],
])("on an %s endpoint the agent edits a file with approval, and goes on after an interruption", async (api, path) => {
  const root = mkdtempSync(join(tmpdir(), "toolferry-agent-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  writeFileSync(join(root, "sum.js"), "export const sum = (a, b) => a - b;\n");
  const { url, requests } = await startProvider([
    { text: "Let me look.\x1b]0;title\x07", calls: [{ id: "a", name: "read", args: { path: "sum.js" } }] },
    edit("b", "a - b", "a + b"),
    { text: "It adds now." },
    edit("c", "a + b", "a * b"),
    { text: "Left as it is." },
  ]);
  const env = { MODEL: "scripted", [`${api}_API_KEY`]: "test", [`${api}_BASE_URL`]: url + path };
  const server = start(process.execPath, ["--import", "tsx", "examples/coding-agent/server.ts"], env);
  await server.see(" .\n");
  const [, TOOLFERRY_TOKEN, AGENT] = /TOOLFERRY_TOKEN=(\S+) .* (ws:\S+)/.exec(server.text());
  const command = 'exec "$NODE" --import tsx examples/coding-agent/client.ts "$AGENT" "$PROJECT"';
  const variables = { TOOLFERRY_TOKEN, AGENT, NODE: process.execPath, PROJECT: root };
  const terminal = start(script, ["-qefc", command, "/dev/null"], variables);

  await terminal.on("you> ", `Fix sum${KEY.enter}`);
  await terminal.see("[read: ok]");
  await terminal.on("Deny with feedback", KEY.down + KEY.enter);
  await terminal.see("[edit: ok]");
  await terminal.see("It adds now.");
  await terminal.on("you> ", `Multiply${KEY.enter}`);
  await terminal.see("a * b");
  await terminal.on("Deny with feedback", KEY.ctrlC);
  await terminal.see("Stopped.");
  await terminal.on("you> ", `Never mind${KEY.enter}`);
  await terminal.see("Left as it is.");
  await terminal.on("you> ", "\x04");

  expect(await terminal.ended).toEqual([0, null]);
  expect(readFileSync(join(root, "sum.js"), "utf8")).toBe("export const sum = (a, b) => a + b;\n");
  expect(JSON.stringify(requests[1].messages)).toMatch(/Fix sum.*=> a - b/);
  const system = requests[0].system ?? requests[0].messages[0].content;
  expect(JSON.parse(/\{.*/.exec(system)[0])).toMatchObject({ system: "linux", root: realpathSync(root) });
  expect(terminal.raw()).not.toContain("\x1b]0;");
});

test("without a model the agent says what to set", async () => {
  const failed = runScript("examples/coding-agent/server.ts", [], { MODEL: "" });
  await expect(failed).rejects.toThrow("Set MODEL, and ANTHROPIC_API_KEY or OPENAI_API_KEY");
});
