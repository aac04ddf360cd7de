import { promptStore } from "toolferry/client";
import { expect, test } from "vitest";
import { person, probe, startDevices } from "../support/approvals.js";
import { until } from "../support/pair.js";

async function start() {
  const started = await startDevices({ policy: { ask: ["edit"] } });
  const prompts = promptStore();
  await started.device("laptop", { tools: [probe("edit").tool, prompts.askUser], approve: prompts.approve });
  const first = (): Promise<any> => until(() => prompts.getSnapshot()[0] ?? expect.fail("No prompt is open."));
  return { ...started, prompts, first };
}

test("an approval stays open without subscribers, and takes one valid answer", async () => {
  const { call, prompts, first } = await start();
  const sizes: number[] = [];
  const unsubscribe = prompts.subscribe(() => sizes.push(prompts.getSnapshot().length));
  const outcome = call("edit");
  const prompt = await first();
  unsubscribe();
  expect(prompt).toMatchObject({ kind: "approval", conversationId: "c1", request: { name: "edit" } });
  expect(prompts.getSnapshot()).toBe(prompts.getSnapshot());
  expect(() => prompt.answer("yes")).toThrow(TypeError);
  expect([prompt.answer(true), prompt.answer(false)]).toEqual([true, false]);
  expect([(await outcome).ok, prompts.getSnapshot(), sizes]).toEqual([true, [], [1]]);
});

test("a prompt closes when it is answered elsewhere", async () => {
  const { call, device, prompts, first } = await start();
  const outcome = call("edit");
  const prompt = await first();
  await device("phone", { approve: person(true).approve });
  expect((await outcome).ok).toBe(true);
  await until(() => expect(prompts.getSnapshot()).toEqual([]));
  expect(prompt.answer(false)).toBe(false);
});

test("a question that gets a wrong reply opens again under its id, with the problem", async () => {
  const { call, first } = await start();
  const outcome = call("ask_user", { questions: [{ question: "Which?" }] });
  const prompt = await first();
  prompt.answer({ answers: [] });
  const again = await first();
  expect([again.kind, again.id, again.request.problem]).toEqual([
    "question",
    prompt.id,
    expect.stringContaining("list of 1"),
  ]);
  again.answer({ answers: [{ selected: [], other: "That." }] });
  expect((await outcome).output.answers[0].other).toBe("That.");
});
