import { defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { CODECS, startPair } from "../support/pair.js";
import { brief, startStage, step } from "./stage.js";

function counter(traits = {}) {
  const state = { count: 0 };
  return { state, tool: defineTool({ name: "count", run: ({ n }) => [n, ++state.count], ...traits }) };
}

const counting = (ids: unknown[]) => ids.map((id, n) => ({ id, name: "count", args: { n } }));

test.each(CODECS)("repeated, empty, missing and overlong ids each run, and stay paired (%s)", async (codec) => {
  const { conversation } = await startPair({ tools: [counter({ effect: "read" }).tool], codec });
  const ids = ["x", "x", "", undefined, "y".repeat(600)];
  const outcomes = await conversation.dispatchBatch(counting(ids));
  expect(outcomes.map(({ callId, output }) => [callId, output])).toEqual(ids.map((id, n) => [id ?? "", [n, n + 1]]));
});

test("a turn that is dispatched again, while it runs or afterwards, runs nothing twice", async () => {
  const { state, tool } = counter();
  const { conversation } = await startPair({ tools: [tool] });
  const outputs = async (turnId) =>
    (await conversation.dispatchBatch(counting(["x", "x", undefined]), { turnId })).map(({ output }) => output);
  const [first, joined] = await Promise.all([outputs("t1"), outputs("t1")]);
  expect([joined, await outputs("t1"), state.count]).toEqual([first, first, 3]);
  await outputs("t2");
  expect(state.count).toBe(6);
});

test("a turn that is dispatched again with more calls runs those after the ones it joins", async () => {
  const { conversation, running, finish } = await startStage();
  const calls = [step("a", "put", "x"), step("b", "look")];
  const first = conversation.dispatchBatch(calls.slice(0, 1), { turnId: "t" });
  const again = conversation.dispatchBatch(calls, { turnId: "t" });
  expect(await running()).toEqual(["a"]);
  await finish("a", "b");
  expect(brief([...(await first), ...(await again)])).toEqual(["ok", "ok", "ok"]);
});

test("a batch collects forwarded calls, finished or not, and its later calls wait for them", async () => {
  const { conversation, running, finish } = await startStage();
  const calls = [step("a", "look"), step("b", "put", "x"), step("c", "put", "x")];
  await conversation.forward(calls[0]);
  await finish("a");
  await conversation.forward(calls[1]);
  expect(await running()).toEqual(["b"]);
  const done = conversation.dispatchBatch(calls);
  expect(await running()).toEqual(["b"]);
  await finish("b", "c");
  expect((await done).map(({ output }) => output)).toEqual(["a", "b", "c"]);
});

test("each outcome and update is reported as it comes, with its position", async () => {
  const { conversation, started, finish, running } = await startStage();
  const seen = [];
  const done = conversation.dispatchBatch([step("a", "look"), { ...step("b", "look"), id: "a" }], {
    onProgress: (update, at) => seen.push([update, at]),
    onOutcome: ({ output }, at) => {
      seen.push([output, at]);
      throw new Error("This must disturb nothing.");
    },
  });
  (await started("b")).context.progress("half");
  await running();
  await finish("b");
  await running();
  const at = { index: 1, callId: "a" };
  expect(seen).toEqual([
    ["half", at],
    ["b", at],
  ]);
  await finish("a");
  expect((await done).map(({ output }) => output)).toEqual(["a", "b"]);
});

test("calls that are added one by one start without waiting for the end", async () => {
  const { conversation, running, finish } = await startStage();
  const batch = conversation.batch();
  const first = batch.add(step("a", "look"));
  await finish("a");
  expect((await first).output).toBe("a");
  batch.add(step("b", "put", "x"));
  expect(await running()).toEqual(["b"]);
  batch.add(step("c", "look"));
  batch.add(step("d", "put", "y"));
  expect(await running()).toEqual(["b"]);
  const done = batch.end();
  expect(() => batch.add(step("e", "look"))).toThrow("has ended");
  await finish("b", "c", "d");
  expect((await done).map(({ output }) => output)).toEqual([..."abcd"]);
});

test("an empty batch has no outcomes, and a wrong option is named", async () => {
  const { conversation } = await startPair();
  expect(await conversation.dispatchBatch([])).toEqual([]);
  await expect(conversation.dispatchBatch([], { concurency: 2 })).rejects.toThrow('Did you mean "concurrency"?');
  await expect(conversation.dispatchBatch([], { concurrency: 0 })).rejects.toThrow("concurrency must be");
  expect(() => conversation.batch().add(step("a", "look"), { timeoutMs: 1 })).toThrow('no option "timeoutMs"');
});

test("calls beyond the limit on pending calls are refused, and the rest run", async () => {
  const server = { limits: { maxPendingCallsPerConversation: 2 } };
  const { conversation } = await startPair({ tools: [counter().tool], server });
  expect(brief(await conversation.dispatchBatch(counting([..."abc"])))).toEqual(["ok", "ok", "limit_reached/no"]);
});

test.each([
  ["barriers", {}, 10],
  ["reads", { effect: "read" }, Infinity],
  ["writes to different paths", { paths: ["path"] }, Infinity],
])("10,000 %s in one batch all run, in order", async (_, traits, concurrency) => {
  const { conversation } = await startPair({ tools: [counter(traits).tool] });
  const calls = Array.from({ length: 10_000 }, (_, n) => ({ name: "count", args: { n, path: `src/${n}.ts` } }));
  const outcomes = await conversation.dispatchBatch(calls, { concurrency });
  expect(outcomes.map(({ output }) => output)).toEqual(calls.map((_, n) => [n, n + 1]));
});
