import { expect, test } from "vitest";
import { terminalPrompts } from "../../client/terminal/prompts.js";
import { KEY, startTerminal } from "./terminal.js";

const MENU = "Deny with feedback";
const YES = KEY.down + KEY.enter;

test("prompts come one at a time, and keys typed before one appeared do not answer it", async () => {
  const { ask, on, text, input } = startTerminal();
  input.write(YES);
  const answers = Promise.all(["first", "second", "third"].map((summary) => ask({ summary })));
  await on("first");
  await on(MENU);
  expect(text()).not.toContain("second");
  input.write(YES + YES);
  await on("(1 more waiting)");
  await on(MENU, KEY.enter);
  await on("third");
  await on(MENU, KEY.enter);
  expect((await answers).map(({ decision }) => decision)).toEqual(["allow", "deny", "deny"]);
});

test("a withdrawn prompt closes, and one that is withdrawn in the queue is never shown", async () => {
  const { ask, on, see, text } = startTerminal();
  const [open, queued] = [new AbortController(), new AbortController()];
  const answers = [ask({}, open.signal), ask({ summary: "never" }, queued.signal), ask({ summary: "last" })];
  await on(MENU, KEY.down);
  queued.abort(new Error("Not wanted."));
  await expect(answers[1]).rejects.toThrow("Not wanted.");
  open.abort(new Error("Answered\x1b elsewhere."));
  await expect(answers[0]).rejects.toThrow("elsewhere");
  await see("Closed without an answer. Answered⟨U+001B⟩ elsewhere.");
  await on(MENU, KEY.enter);
  expect(await answers[2]).toEqual({ decision: "deny" });
  expect(text()).not.toContain("never");
});

test("a signal that has fired, or fires before the menu, shows no menu", async () => {
  const { ask, see, text, input } = startTerminal();
  await expect(ask({}, AbortSignal.abort())).rejects.toThrow();
  expect(text()).toBe("");
  const early = new AbortController();
  const answer = ask({}, early.signal);
  await see("Run: ls");
  early.abort();
  await expect(answer).rejects.toThrow();
  expect(input.isRaw).toBe(false);
});

test("two sets of prompts on one terminal take turns", async () => {
  const { ask, on, input, output, text } = startTerminal();
  const request: any = { name: "x", effect: "write", covers: "", summary: "other listener" };
  const answers = [ask(), terminalPrompts({ input, output }).approve(request, new AbortController())];
  await on(MENU);
  expect(text()).not.toContain("other listener");
  input.write(YES);
  await on("other listener");
  await on(MENU, KEY.enter);
  expect(await Promise.all(answers)).toMatchObject([{ decision: "allow" }, { decision: "deny" }]);
});

test("the process hears of Ctrl-C before the prompt fails, so that a stop goes out ahead of the reply", async () => {
  const terminal = startTerminal({ ownInterrupt: false });
  const order = [];
  process.once("SIGINT", (signal) => order.push(signal));
  const answer = terminal.ask().catch(() => order.push("failed"));
  await terminal.on("Deny with feedback", KEY.ctrlC);
  await answer;
  expect(order).toEqual(["SIGINT", "failed"]);
});

test("Ctrl-C puts the terminal right, and then interrupts", async () => {
  const { ask, on, onInterrupt, raw } = startTerminal();
  const answer = ask();
  await on(MENU, KEY.down, KEY.ctrlC);
  await expect(answer).rejects.toThrow("Ctrl-C");
  expect(onInterrupt).toHaveReturnedWith(false);
  expect(raw().lastIndexOf("\x1b[?25h")).toBeGreaterThan(raw().lastIndexOf("\x1b[?25l"));
});

test("when the input ends, open and later prompts fail", async () => {
  const { ask, see, input } = startTerminal();
  const answer = ask();
  await see(MENU);
  input.end();
  await expect(answer).rejects.toThrow("The terminal has closed.");
  await expect(ask()).rejects.toThrow("The terminal has closed.");
});
