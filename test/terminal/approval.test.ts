import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { terminalPrompts } from "../../client/terminal/prompts.js";
import { KEY, startTerminal } from "./terminal.js";

const { up, down, enter, escape: esc, clear } = KEY;
const MENU = "Deny with feedback";
const EDIT = [up, up, enter];

test.each([
  ["Enter", [enter], { decision: "deny" }],
  ["Escape", [down, esc], { decision: "deny" }],
  ["stray words", ["j", "y", "jjjjj", "\x04", enter], { decision: "deny" }],
  ["the second choice", [down, enter], { decision: "allow", scope: "once" }],
  ["the third choice", [down, down, enter], { decision: "allow", scope: "conversation" }],
])("%s", async (_name, keys, decision) => {
  const { ask, on, text, input } = startTerminal();
  const answer = ask();
  await on(MENU, ...keys);
  expect(await answer).toEqual(decision);
  expect(text()).toContain("Allow for this conversation: calls of npm");
  expect([input.isRaw, input.isPaused(), input.listenerCount("data")]).toEqual([false, true, 0]);
});

test("an edit can be answered by allowing all edits", async () => {
  const { ask, on, text } = startTerminal();
  const answer = ask({ offersAllEdits: true });
  await on(MENU, down, down, down, enter);
  expect(await answer).toEqual({ decision: "allow", scope: "conversation", allEdits: true });
  expect(text()).toContain("Allow all edits");
});

test("feedback can be left with Escape, and a pasted line break does not cut it short", async () => {
  const { ask, on } = startTerminal();
  const answer = ask();
  await on(MENU, up, enter);
  await on("instead?", esc);
  await on(MENU, up, enter);
  await on("instead?", "Use pnpm.\rNot npm.", "\x04", enter);
  expect(await answer).toEqual({ decision: "deny", feedback: "Use pnpm. Not npm." });
});

test("one argument is edited as text, and confirmed", async () => {
  const { ask, on } = startTerminal();
  const answer = ask({ args: { command: "ls", timeout_ms: 5 } });
  await on(MENU, ...EDIT);
  await on("All of them", enter);
  await on("command (Esc", " -l é", enter);
  await on("Discard the edits", down, enter);
  expect(await answer).toEqual({ decision: "allow", args: { command: "ls -l é", timeout_ms: 5 } });
});

test("hidden characters survive editing as JSON, and broken JSON is asked for again", async () => {
  const { ask, on, raw } = startTerminal();
  const args = { command: "a\n\u202e\x9bb" };
  const answer = ask({ args });
  await on(MENU, ...EDIT);
  await on("All of them", enter);
  await on("as JSON with", "x", enter);
  await on("That is not JSON", "\x7f", enter);
  await on("Discard the edits", down, enter);
  expect(await answer).toEqual({ decision: "allow", args });
  expect(raw()).not.toMatch(/[\u202e\x9b]/);
});

test("discarded edits leave the call undecided", async () => {
  const { ask, on } = startTerminal();
  const answer = ask();
  await on(MENU, ...EDIT);
  await on("All of them", up, enter);
  await on("as JSON with", clear, "[]", enter);
  await on("must be a JSON object", clear, "{}", enter);
  await on("Discard the edits", up, enter);
  await on(MENU, enter);
  expect(await answer).toEqual({ decision: "deny" });
});

test.each([new Uint8Array(2), "x".repeat(2000)])("what cannot be edited says so (%#)", async (data) => {
  const { ask, on, see } = startTerminal();
  const answer = ask({ args: { data }, preview: "p" });
  await on(MENU, ...EDIT);
  await on("All of them", enter);
  await see("cannot be edited here");
  await on(MENU, enter);
  expect(await answer).toEqual({ decision: "deny" });
});

test("it refuses streams that are not a terminal, and misspelt options", () => {
  expect(() => terminalPrompts({ input: new PassThrough() })).toThrow("the input is not a terminal");
  expect(() => terminalPrompts({ ouput: 1 } as any)).toThrow('Did you mean "output"?');
});
