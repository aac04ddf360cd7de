import { askUserTool, defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { aborted } from "../support/held-tool.js";
import { startServer, until } from "../support/pair.js";
import { startProxy } from "../support/tcp-proxy.js";
import { brief, startStage, step } from "./stage.js";

test.each([
  ["the client", "risky", {}],
  ["the server", "put", { policy: { ask: [{ tool: "put", paths: { path: "x" } }] } }],
])("cancelling a call that %s asks about, a running one and a queued one", async (_, tool, server) => {
  const { conversation, asked, started } = await startStage({ server });
  const stop = new AbortController();
  const calls = [step("a", tool, "x"), step("b", "put", "y"), step("c", "put", "z"), step("d", "look")];
  const done = conversation.dispatchBatch(calls, { signal: stop.signal, concurrency: 1 });
  await asked("a");
  const run = await started("b");
  stop.abort();
  expect(brief(await done)).toEqual(["cancelled/no", "cancelled/maybe", "cancelled/no", "cancelled/no"]);
  await aborted(run);
});

test("a batch whose signal has fired runs nothing, and each call has its outcome", async () => {
  const { conversation, running } = await startStage();
  const outcomes = await conversation.dispatchBatch([step("a", "look"), { name: "put" }], {
    signal: AbortSignal.abort(),
  });
  expect([brief(outcomes), await running()]).toEqual([["cancelled/no", "cancelled/no"], []]);
});

test.each([
  ["cancel()", ({ conversation }) => conversation.cancel(), ["cancelled/maybe", "cancelled/no"]],
  ["the listener leaving", ({ listener }) => listener.close(), ["disconnected/maybe", "no_listener/no"]],
  ["the server closing", ({ server }) => server.close(), [expect.stringMatching(/\/maybe$/), "unavailable/no"]],
])("%s gives a running and a queued call one outcome each", async (_, end, expected) => {
  const stage = await startStage();
  const done = stage.conversation.dispatchBatch([step("a", "shell"), step("b", "look")]);
  await stage.started("a");
  await end(stage);
  expect(brief(await done)).toEqual(expected);
});

test.each([
  ["for a barrier", step("a", "shell"), step("b", "look")],
  ["for a path", step("a", "put", "x"), step("b", "put", "x")],
  ["for a slot", step("a", "put", "x"), step("b", "put", "y")],
])("cancelling only a call that waits %s lets the next one have its turn, and no sooner", async (_, first, second) => {
  const { conversation, running, finish } = await startStage();
  const stop = new AbortController();
  const batch = conversation.batch({ concurrency: 1 });
  batch.add(first);
  batch.add(second, { signal: stop.signal });
  batch.add(step("c", "put", "x"));
  await running();
  stop.abort();
  expect(await running()).toEqual(["a"]);
  await finish("a", "c");
  expect(brief(await batch.end())).toEqual(["ok", "cancelled/no", "ok"]);
});

test("the batch's signal also cancels a call that has one of its own", async () => {
  const { conversation, started } = await startStage();
  const stop = new AbortController();
  const batch = conversation.batch({ signal: stop.signal, timeoutMs: 5000 });
  batch.add(step("a", "look"), { signal: new AbortController().signal });
  await started("a");
  stop.abort();
  batch.add(step("b", "look"), { signal: new AbortController().signal });
  expect(brief(await batch.end())).toEqual(["cancelled/maybe", "cancelled/no"]);
});

test("a question and an increment, with a reconnection before the answer, increment once", async () => {
  const { server, port, join, conversation } = await startServer({ resumeWindowMs: 60_000 });
  const proxy = await startProxy(port);
  const answers = [];
  let count = 0;
  const tools = [
    askUserTool(() => new Promise((answer) => answers.push(answer))),
    defineTool({ name: "increment", run: () => ++count }),
  ];
  const client = await join({ url: proxy.url });
  await client.listen("c1", { tools });
  const question = { id: "q", name: "ask_user", args: { questions: [{ question: "Go on?" }] } };
  const done = conversation.dispatchBatch([{ id: "i", name: "increment" }, question]);
  await until(() => expect(answers).toHaveLength(1));
  proxy.cut();
  await until(() => expect(server.stats().connections).toBe(0));
  answers[0]({ answers: [{ selected: [], other: "yes" }] });
  expect([brief(await done), count, answers.length]).toEqual([["ok", "ok"], 1, 1]);
});
