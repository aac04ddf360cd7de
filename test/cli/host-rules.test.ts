import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readRules } from "../../cli/host/rules-file.js";
import { noBubblewrap } from "../os/sandbox/start-sandbox.js";
import { folderWith } from "../rules/start-rules.js";
import { denial } from "../support/approvals.js";
import { startServer } from "../support/pair.js";
import { startCli } from "./start-cli.js";

const RULES = `{
  // Comments and trailing commas are fine.
  "allow": [{ "tool": "bash", "command": "touch" }, "write", "delete", "move"],
  "deny": [{ "tool": "bash", "command": "git push" }],
}`;

test("host applies the rules in a file, logs their denials, and lets no tool change that file", async () => {
  const { server, url, call } = await startServer({ secret: "0123456789abcdef".repeat(2) });
  const token = await server.issueToken({ subject: "u", conversations: ["c1"] });
  const root = folderWith({ "config/rules.json": RULES });
  const file = join(root, "config/rules.json");
  const args = ["host", url, "--conversation", "c1", "--root", root, "--rules", file];
  const { see, child, ended } = startCli(args, { env: { TOOLFERRY_TOKEN: token } });
  await see("Rules: 4 allow, 0 ask, 1 deny");
  expect(await call("bash", { command: "touch made" })).toMatchObject({ ok: true });
  expect(await call("bash", { command: "git push" })).toMatchObject(denial("rule"));
  await see("Denied by a rule: bash git push");
  const attempts = [
    await call("write", { path: "config/rules.json", content: "{}" }),
    await call("delete", { path: "config", recursive: true }),
    await call("move", { from: "config", to: "other" }),
    await call("bash", { command: "touch config/rules.json" }),
  ];
  expect(attempts.map(({ error }) => error?.code)).toEqual(Array(4).fill("denied"));
  expect(readFileSync(file, "utf8")).toBe(RULES);
  child.kill();
  expect((await ended).stdout).not.toContain("nobody to ask: bash touch made");
});

test.skipIf(noBubblewrap)("in the sandbox, a program cannot change or replace the rules file", async () => {
  const { server, url, call } = await startServer({ secret: "0123456789abcdef".repeat(2) });
  const token = await server.issueToken({ subject: "u", conversations: ["c1"] });
  const script = `cd config; echo {} > rules.json; rm -f rules.json; cd ..; mv config moved
    mkdir -p config; echo {} > config/rules.json; echo ran > made`;
  const root = folderWith({ "config/rules.json": RULES, "change.sh": script });
  const file = join(root, "config/rules.json");
  const args = ["host", url, "--conversation", "c1", "--root", root, "--rules", file, "--sandbox", "--trust", "auto"];
  const { see, child, ended } = startCli(args, { env: { TOOLFERRY_TOKEN: token } });
  await see("Rules: 4 allow");
  await server.conversation("c1").waitForListener();
  await call("bash", { command: "sh change.sh" });
  expect([readFileSync(join(root, "made"), "utf8"), readFileSync(file, "utf8")]).toEqual(["ran\n", RULES]);
  child.kill();
  await ended;
});

function read(contents: string | Buffer) {
  const rules = join(folderWith(), "rules.json");
  writeFileSync(rules, contents);
  return readRules({ rules, root: folderWith(), trust: "ask" });
}

test.each(["utf8", "utf16le"] as const)("the file may be %s with a byte-order mark and CRLF", (encoding) => {
  expect(read(Buffer.from(`\ufeff${RULES.replaceAll("\n", "\r\n")}`, encoding))).toEqual(read(RULES));
});

test.each([
  ["", "it is empty"],
  ['{ "deny": [', "not valid JSON"],
  ['{ "deny": ["bash"], "deny": [] }', '"deny" is given twice'],
  ['{ "rules": {} }', 'option "rules"'],
  ['{ "deny": ["Bash(git push:*)"] }', "rules.deny[0] must be a tool's name"],
])("the file %j is refused", (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test("a link that a tool could point elsewhere is refused", () => {
  const root = folderWith();
  symlinkSync(join(folderWith({ "rules.json": "{}" }), "rules.json"), join(root, "link.json"));
  expect(() => readRules({ rules: join(root, "link.json"), root, trust: "ask" })).toThrow("symbolic link");
});
