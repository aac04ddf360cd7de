import { once } from "node:events";
import fc from "fast-check";
import { askUserTool } from "toolferry/client";
import { expect, test } from "vitest";
import { answerProblem, askUserSpec } from "../protocol/builtin/ask-user.js";
import { CODECS, startPair, startServer } from "./support/pair.js";
import { RawClient } from "./support/raw-client.js";

const options = [{ label: "SQLite", description: "One file" }, { label: "Redis" }];
const single = { question: "Which store?", header: "Store", options };
const several = { question: "Which to test?", options, multi_select: true };
const free = { question: "What name?" };

async function startAsking(ask, pairOptions = {}) {
  const pair = await startPair({ tools: [askUserTool(ask)], ...pairOptions });
  return (questions, dispatch?) => pair.call("ask_user", { questions }, dispatch);
}

test.each(CODECS)("a choice, several, free text and other come back with their questions (%s)", async (codec) => {
  const questions = [single, several, free, single];
  const answers = [
    { selected: ["Redis"] },
    { selected: ["SQLite", "Redis"], other: "memory" },
    { selected: [], other: "ferry" },
    { selected: [], other: "Postgres" },
  ];
  const requests = [];
  const ask = await startAsking((request) => requests.push(request) && { answers }, { codec });
  const outcome = await ask(questions);
  expect(requests).toEqual([{ questions }]);
  expect(outcome.output).toEqual({
    answers: answers.map((answer, index) => ({ question: questions[index].question, ...answer })),
  });
  expect(outcome.text).toContain("Postgres");
});

test("an empty answer, declining and timing out are three different outcomes", async () => {
  const replies = [{ answers: [{ selected: [] }] }, { declined: true, reason: "Busy" }, new Promise(() => {})];
  const ask = await startAsking(() => replies.shift());
  expect((await ask([free])).output).toEqual({ answers: [{ question: "What name?", selected: [] }] });
  expect(await ask([free])).toMatchObject({ ok: true, output: { declined: true, reason: "Busy" } });
  expect((await ask([free], { timeoutMs: 50 })).error.code).toBe("timeout");
});

test("a wrong reply is asked again with the problem, also when the UI changed its questions", async () => {
  const requests = [];
  const ask = await startAsking((request) => {
    requests.push(structuredClone(request));
    request.questions[0].options.push({ label: "Other" });
    return { answers: [{ selected: [request.problem ? "Redis" : "Other"] }] };
  });
  expect((await ask([single])).output.answers[0].selected).toEqual(["Redis"]);
  expect(requests).toEqual([
    { questions: [single] },
    { questions: [single], problem: expect.stringContaining("answers[0].selected[0] is not the label") },
  ]);
});

test("a callback that is always wrong fails the call after five attempts", async () => {
  let attempts = 0;
  const ask = await startAsking(() => void attempts++);
  expect((await ask([free])).error).toMatchObject({ code: "tool_error", category: "invalid_answer" });
  expect(attempts).toBe(5);
});

test("a cancelled question fires the signal and is not asked again", async () => {
  const controller = new AbortController();
  const signals = [];
  const ask = await startAsking(async ({ questions }, { signal }) => {
    if (questions[0].options) return { declined: true };
    signals.push(signal);
    controller.abort();
    await once(signal, "abort");
  });
  expect((await ask([free], { signal: controller.signal })).error.code).toBe("cancelled");
  expect((await ask([single])).ok).toBe(true);
  expect(signals.map((signal) => signal.aborted)).toEqual([true]);
});

test.each([[[]], [[{ question: "" }]], [[{ question: "A?", options: ["a"] }]], [Array(11).fill(free)]])(
  "questions that cannot be shown reach no person (%#)",
  async (questions) => {
    const ask = await startAsking(() => ({ declined: true }));
    expect((await ask(questions)).error).toMatchObject({ code: "invalid_arguments", ran: "no" });
  },
);

test("the server refuses a wrong answer from any client, and a good one then settles the question", async () => {
  const { url, own, call, server } = await startServer();
  const client = own(await RawClient.greet(url));
  await client.listen("c1", [askUserSpec]);
  const outcome = call("ask_user", { questions: [single] });
  const forward = await client.next("ToolCallForward");
  client.reply(forward, "Redis");
  expect((await client.next("Error")).message).toContain("The reply must be either");
  expect(server.stats().pendingCalls).toBe(1);
  const output = { answers: [{ question: single.question, selected: ["Redis"] }] };
  client.reply(forward, output);
  expect(await outcome).toMatchObject({ ok: true, output });
});

const answer = (fields) => ({ answers: [{ question: single.question, selected: [], ...fields }] });

test.each([
  [null, "either"],
  [{}, "either"],
  [{ ...answer({}), declined: true }, "either"],
  [{ declined: false }, "declined must be true"],
  [{ declined: true, reason: 1 }, "reason must be a string"],
  [{ declined: true, note: "x" }, "only these fields"],
  [{ ...answer({}), note: "x" }, "only these fields"],
  [{ answers: [] }, "a list of 1"],
  [{ answers: ["Redis"] }, "answers[0] must be an object"],
  [answer({ question: "Another?" }), "answers[0].question"],
  [answer({ question: undefined }), "answers[0].question"],
  [answer({ selected: "Redis" }), "must be a list of labels"],
  [answer({ selected: ["constructor"] }), "not the label"],
  [answer({ selected: ["Redis", "Redis"] }), "twice"],
  [answer({ selected: ["Redis", "SQLite"] }), "single choice"],
  [answer({ selected: ["Redis"], other: "and more" }), "single choice"],
  [answer({ other: "x".repeat(100_001) }), "at most 100000"],
  [answer({ text: "x" }), "only these fields"],
])("answerProblem names the fault (%#)", (output, fault) => {
  expect(answerProblem({ questions: [single] }, output)).toContain(fault);
});

test("answerProblem lets a form send its empty text field beside a choice", () => {
  expect(answerProblem({ questions: [single] }, answer({ selected: ["Redis"], other: "" }))).toBeUndefined();
});

test("answerProblem gives a reason, and never throws, whatever stands in place of a list of labels", () => {
  const any = fc.anything();
  const args = fc.oneof(
    any,
    fc.record({ questions: fc.tuple(fc.record({ question: fc.constant("Q"), options: any })) }),
  );
  const selected = any.filter((value) => !Array.isArray(value) || value.length > 0);
  const output = fc.oneof(any, fc.record({ answers: fc.tuple(fc.record({ question: fc.constant("Q"), selected })) }));
  fc.assert(
    fc.property(args, output, (args, output) => void expect(answerProblem(args, output)).toBeTypeOf("string")),
    { seed: 1, numRuns: 1000 },
  );
});
