import { expect, test } from "vitest";
import { startPair } from "../support/pair.js";
import { KEY, startTerminal } from "./terminal.js";

const { up, down, enter, escape: esc } = KEY;
const options = [{ label: "Red", description: "warm" }, { label: "Blue" }];

async function asking(questions: object[], dispatch = {}) {
  const terminal = startTerminal();
  const { call } = await startPair({ tools: [terminal.askUser] });
  return { ...terminal, outcome: call("ask_user", { questions }, dispatch) };
}

test("a single choice, several with other, free text and an empty answer", async () => {
  const { on, see, outcome } = await asking([
    { question: "One?", header: "Colour", options },
    { question: "Many?", options, multi_select: true },
    { question: "Name?" },
    { question: "More?" },
  ]);
  await see("1/4 Colour");
  await on("Red: warm", down, enter);
  await on("Choose any", up, " ", up, " ", up, " ", enter);
  await on("Your answer", "green", enter);
  await on("Name?", "Zoë", enter);
  await on("More?", enter);
  expect((await outcome).output.answers).toEqual([
    { question: "One?", selected: ["Blue"] },
    { question: "Many?", selected: ["Red", "Blue"], other: "green" },
    { question: "Name?", selected: [], other: "Zoë" },
    { question: "More?", selected: [] },
  ]);
});

test("a single choice has other, from which Escape goes back", async () => {
  const { on, outcome } = await asking([{ question: "One?", options }]);
  await on("Decline to answer", up, up, enter);
  await on("Your answer", esc);
  await on("Decline to answer", up, up, enter);
  await on("Your answer", "green", enter);
  expect((await outcome).output.answers).toEqual([{ question: "One?", selected: [], other: "green" }]);
});

test.each([
  ["its own choice", { options }, "Decline to answer", [up, enter]],
  ["Escape among several", { options, multi_select: true }, "Esc declines", [" ", esc]],
  ["Escape in free text", {}, "Esc declines", ["half", esc]],
])("declining by %s", async (_name, question, cue, keys) => {
  const { on, outcome } = await asking([{ question: "Well?", ...question }]);
  await on(cue, ...keys);
  expect(await outcome).toMatchObject({ ok: true, output: { declined: true } });
});

test("long and hostile options are shown whole and as text, and answered as they were sent", async () => {
  const label = "\x1b[2J\u202eyes";
  const { on, outcome, raw, text } = await asking([
    { question: label, header: label, options: [{ label, description: `${"word ".repeat(60)}END` }] },
  ]);
  await on("Decline to answer", enter);
  expect((await outcome).output.answers[0].selected).toEqual([label]);
  expect(text()).toContain("END");
  for (const hidden of ["\x1b[2J", "\u202e"]) expect(raw()).not.toContain(hidden);
});

test("cancelling the call closes the question", async () => {
  const cancel = new AbortController();
  const { see, outcome } = await asking([{ question: "Well?" }], { signal: cancel.signal });
  await see("Your answer");
  cancel.abort();
  expect(await outcome).toMatchObject({ error: { code: "cancelled" } });
  await see("Closed without an answer. The call ended: cancelled.");
});
