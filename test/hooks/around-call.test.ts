import { defineTool, ToolError } from "toolferry/server";
import { expect, test } from "vitest";
import { startPair } from "../support/pair.js";

async function start(...aroundCalls: unknown[]) {
  const runs = [];
  const tools = [
    defineTool({ name: "count", run: () => runs.push("count") }),
    defineTool({ name: "fails", run: () => Promise.reject(new ToolError("hunter2", { output: "hunter2!" })) }),
  ];
  const hooks = aroundCalls.map((aroundCall) => ({ aroundCall }));
  return { runs, ...(await startPair({ tools, server: { hooks, aliases: { Count: "count" } } })) };
}

const said = (text: string) => ({ text, content: [{ type: "text", text }] });

test("hooks nest, the first outermost, and see canonical names and calls that fail their checks", async () => {
  const seen = [];
  const wrap = (label) => async (call, next) => {
    seen.push(`${label} ${call.name}`);
    const outcome = await next();
    seen.push(`${label} ${outcome.error?.code ?? "ok"}`);
    return outcome;
  };
  const { call } = await start(wrap("outer"), wrap("inner"));
  await call("Count");
  expect(seen.splice(0)).toEqual(["outer count", "inner count", "inner ok", "outer ok"]);
  await call("nothing");
  expect(seen.at(-1)).toBe("outer unknown_tool");
});

test("a hook can answer in place of the tool, and a late next() then runs nothing", async () => {
  let late: () => Promise<any>;
  const { call, runs } = await start((_, next) => {
    late = next;
    return { ok: true, callId: "old", name: "count", output: 9, ...said("9") };
  });
  expect(await call("count")).toMatchObject({ ok: true, callId: "call_1", output: 9 });
  expect([(await late()).ok, runs]).toEqual([false, []]);
});

test("calling next twice runs the tool once", async () => {
  const { call } = await start(async (_, next) => (await next()) && next());
  expect([(await call("count")).output, (await call("count")).output]).toEqual([1, 2]);
});

test.each([
  ["throws", () => JSON.parse("{")],
  ["returns nothing", () => {}],
  ["returns a failure that does not say whether it ran", () => ({ ok: false, error: {}, ...said("No.") })],
])("a hook that %s denies the call before next(), and leaves its outcome after", async (_, end) => {
  const { call, runs } = await start(async ({ args }, next) => {
    if (args.go) await next();
    return end();
  });
  expect((await call("count")).error).toMatchObject({ code: "denied", ran: "no" });
  expect(runs).toEqual([]);
  expect(await call("count", { go: true })).toMatchObject({ ok: true, output: 1 });
});

test("a hook cannot say that a tool which ran did not", async () => {
  const error = { code: "denied", message: "No.", retryable: false, ran: "no" };
  const { call } = await start(async (_, next) => ({ ...(await next()), ok: false, error }));
  expect((await call("count")).error).toMatchObject({ code: "denied", ran: "yes" });
});

test("what a hook makes of a failure's text is what the model reads", async () => {
  const { call } = await start(async (_, next) => ({ ...(await next()), ...said("It failed.") }));
  expect(await call("fails")).toMatchObject({ ...said("It failed."), error: { code: "tool_error", ran: "yes" } });
});

test("a hook that hangs before next() is ended by cancelling, or by the timeout", async () => {
  const { conversation, call } = await start(() => new Promise(() => {}));
  expect((await call("count", {}, { timeoutMs: 20 })).error.code).toBe("denied");
  const outcome = call("count");
  await conversation.cancel();
  expect((await outcome).error).toMatchObject({ code: "cancelled", ran: "no" });
});

test("keys tell calls of one id apart, across all three hooks, and lead to the call that made each", async () => {
  const { server, conversation } = await start();
  const seen = { around: [], before: [], after: [] };
  const note = (list, { key, parentKey }) => void list.push({ key, parentKey });
  server.use({
    tools: [defineTool({ name: "outer", run: (_, inner) => inner.conversation.dispatch({ id: "x", name: "count" }) })],
    aroundCall: (call, next) => note(seen.around, call) ?? next(),
    beforeCall: (call) => note(seen.before, call),
    afterCall: (call) => note(seen.after, call),
  });
  await conversation.dispatch({ id: "x", name: "outer" });
  const [outer, inner] = seen.around;
  expect([outer.parentKey, inner.parentKey]).toEqual([undefined, outer.key]);
  expect(inner.key).not.toBe(outer.key);
  expect(seen).toMatchObject({ before: [outer, inner], after: [inner, outer] });
});
