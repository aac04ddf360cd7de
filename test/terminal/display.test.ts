import { expect, test } from "vitest";
import { KEY, startTerminal } from "./terminal.js";

async function shown(request: object, size = {}) {
  const terminal = startTerminal(size);
  const answer = terminal.ask(request);
  await terminal.on("Deny with feedback", KEY.enter);
  await answer;
  return terminal;
}

test("a diff is coloured, below the summary and the reason", async () => {
  const preview = "--- f\n+++ f\n@@ -1 +1 @@\n-one\n+two\n";
  const { raw, text } = await shown({ name: "edit", args: {}, summary: "Edit f", reason: "A dotfile.", preview });
  expect(text()).toMatch(/Approval: edit \(write\)\n.*Edit f\n.*A dotfile\./);
  expect(raw()).toContain("\x1b[31m-one");
  expect(raw()).toContain("\x1b[32m+two");
});

test("without a preview the arguments are shown", async () => {
  const { text } = await shown({ args: { to: "a@b", file: new Uint8Array(3) } });
  expect(text()).toMatch(/"to": "a@b",\n.*"file": "\(3 bytes\)"/);
});

test("no field can act on the terminal", async () => {
  const evil = "\x1b]0;t\x07\r\x9b\b\u202e";
  const fields = { name: evil, effect: evil, summary: evil, reason: evil, preview: evil, covers: evil };
  const { raw, text } = await shown(fields, { columns: 200 });
  for (const hidden of ["\x1b]", "\x07", "\r", "\x9b", "\b", "\u202e"]) expect(raw()).not.toContain(hidden);
  expect(text().split("⟨U+001B⟩]0;t⟨U+0007⟩⟨U+000D⟩").length).toBeGreaterThan(6);
});

test("a wrapped row cannot be taken for a new line, nor a new line for a wrapped row", async () => {
  const { text } = await shown({ preview: `#${"a".repeat(35)}${"語".repeat(20)}\n↪  rm x` }, { columns: 40 });
  expect(text()).toMatch(/\n↪ {2}語{18}\n↪ {2}語{2}\n[│|] {2}↪ {2}rm x\n/);
});

test("joined emoji are wrapped as a terminal that draws them apart would need", async () => {
  const { text } = await shown({ preview: Array(30).fill("👩").join("\u200d") }, { columns: 40 });
  expect(text().match(/^↪ .*👩/gm)).toHaveLength(3);
});

test("a command that is taller than the screen is paged, and cannot be allowed before its end is shown", async () => {
  const { ask, on, text } = startTerminal({ rows: 24 });
  const lines = Array.from({ length: 60 }, (_, index) => `step ${index};`);
  const answer = ask({ preview: lines.join("\n") });
  await on("49 more lines to read");
  expect(text()).not.toMatch(/step 11;|Allow/);
  await on("Show all the rest", KEY.enter);
  await on("36 more lines to read", KEY.down, KEY.enter);
  await on("Deny with feedback", KEY.down, KEY.enter);
  expect(await answer).toMatchObject({ decision: "allow" });
  expect(text().match(/step \d+;/g)).toEqual(lines);
});

test("it can be denied unread", async () => {
  const { ask, on } = startTerminal();
  const answer = ask({ preview: "x".repeat(100_000) });
  await on("Show all the rest", KEY.up, KEY.enter);
  expect(await answer).toEqual({ decision: "deny" });
});
