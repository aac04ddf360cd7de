import { defineTool } from "toolferry/server";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { brief, startStage, step } from "../batch/stage.js";
import { aborted, answering, heldTool } from "../support/held-tool.js";
import { startPair, startServer } from "../support/pair.js";

/** Dispatches the call in its arguments, and returns what came of it. */
const outer = defineTool({
  name: "outer",
  run: async ({ call }, { conversation }) => brief([await conversation.dispatch(call)])[0],
});

test("a server tool needs no listener, and its arguments are checked and converted", async () => {
  const input = z.object({
    n: z
      .number()
      .refine((n) => n !== 13, "is unlucky")
      .default(2),
  });
  const run = ({ n }, { progress }) => progress("working") ?? n * 2;
  const { call } = await startServer({ tools: [defineTool({ name: "double", input, run })] });
  const updates = [];
  expect((await call("double", {}, { onProgress: (update) => updates.push(update) })).output).toBe(4);
  expect(updates).toEqual(["working"]);
  const refused = [await call("double", { n: "many" }), await call("double", { n: 13 })];
  expect(brief(refused)).toEqual(["invalid_arguments/no", "invalid_arguments/no"]);
});

test("throwing, returning what is not data and timing out each tell the truth", async () => {
  const stuck = heldTool("stuck", { timeoutMs: 20 });
  const tools = [defineTool({ name: "throws", run: () => JSON.parse("{") }), answering("odd", () => {}), stuck.tool];
  const { call } = await startServer({ tools });
  const outcomes = await Promise.all(tools.map(({ name }) => call(name)));
  expect(brief(outcomes)).toEqual(["tool_error/yes", "invalid_result/yes", "timeout/maybe"]);
  await aborted(await stuck.started());
});

test("no client can shadow a server tool, whichever came first", async () => {
  const tools = [answering("early", "client"), answering("late", "client")];
  const { server, listener, call } = await startPair({ tools, server: { tools: [answering("early", "server")] } });
  server.registerTool(answering("late", "server"));
  expect([(await call("early")).output, (await call("late")).output]).toEqual(["server", "server"]);
  expect(listener.refused).toMatchObject([{ name: "early" }]);
});

test("a server tool takes its turn in a batch, and its own batch needs none of that one's slots", async () => {
  const run = async (_, { conversation }) =>
    brief(await conversation.dispatchBatch([step("a", "look"), step("b", "look")]));
  const { conversation, running, finish } = await startStage({
    server: { tools: [defineTool({ name: "both", run })] },
  });
  const done = conversation.dispatchBatch([step("x", "look"), step("a", "both"), step("y", "look")], {
    concurrency: 1,
  });
  expect(await running()).toEqual(["x"]);
  await finish("x");
  expect(await running()).toEqual(["a", "b"]);
  await finish("a", "b", "y");
  expect((await done).map(({ output }) => output)).toEqual(["x", ["ok", "ok"], "y"]);
});

test("its calls take the whole pipeline, as the sub-agent that called it", async () => {
  const hooks = { beforeCall: ({ name }) => (name === "shell" ? { decision: "deny" } : undefined) };
  const { conversation } = await startStage({ server: { tools: [outer], hooks } });
  const child = conversation.child({ tools: ["outer", "ping", "shell"] });
  const through = async (name) =>
    (await child.dispatch({ id: "x", name: "outer", args: { call: { id: "x", name } } })).output;
  expect([await through("ping"), await through("shell"), await through("look")]).toEqual([
    "ok",
    "denied/no",
    "unknown_tool/no",
  ]);
});

test("when it ends, its open calls are cancelled and it can make no more", async () => {
  const held = heldTool("held");
  const { call, started } = await startStage({ server: { tools: [held.tool] } });
  const outcome = call("held");
  const { context, finish } = await held.started();
  const nested = context.conversation.dispatch(step("a", "put", "x"));
  const run = await started("a");
  finish("done");
  const outcomes = [await outcome, await nested, await context.conversation.dispatch(step("b", "ping"))];
  expect(brief(outcomes)).toEqual(["ok", "cancelled/maybe", "cancelled/no"]);
  await aborted(run);
});

test("cancelling it cancels its calls", async () => {
  const { call, started } = await startStage({ server: { tools: [outer] } });
  const stop = new AbortController();
  const outcome = call("outer", { call: step("a", "look") }, { signal: stop.signal });
  const run = await started("a");
  stop.abort();
  expect(brief([await outcome])).toEqual(["cancelled/maybe"]);
  await aborted(run);
});

test("its timeout stops while one of its calls waits for a person", async ({ onTestFinished }) => {
  const { call, asked, finish, running } = await startStage({ server: { tools: [outer], heartbeatMs: 3_600_000 } });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const outcome = call("outer", { call: step("a", "risky", "x") }, { timeoutMs: 60_000 });
  const answer = await asked("a");
  await running();
  vi.advanceTimersByTime(120_000);
  answer(true);
  await finish("a");
  expect((await outcome).output).toBe("ok");
});
