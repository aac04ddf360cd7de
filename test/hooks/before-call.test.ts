import { defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { collect, heldTool } from "../support/held-tool.js";
import { startPair, until } from "../support/pair.js";

async function start(hooks: unknown, server = {}) {
  const runs = [];
  const input = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };
  const tools = [defineTool({ name: "put", input, run: (args) => runs.push(args) && args.path })];
  return { runs, ...(await startPair({ tools, server: { hooks, ...server } })) };
}

test("hooks run in order, each on the arguments that the one before it left", async () => {
  const append = (text) => ({ beforeCall: async ({ args }) => ({ args: { path: args.path + text } }) });
  const { server, call } = await start([append("1"), append("2")]);
  server.use(append("3"));
  expect((await call("put", { path: "a" })).output).toBe("a123");
});

test("a hook is told whose call it is, after validation, and cannot change it in place", async () => {
  const seen = [];
  const beforeCall = (call) => {
    seen.push(structuredClone(call));
    call.args.path = "changed";
  };
  const { conversation, call } = await start({ beforeCall }, { aliases: { Put: "put" } });
  await call("put", { path: 1 });
  const child = conversation.child({ id: "kid" });
  expect((await child.dispatch({ id: "x", name: "Put", args: '{"path":"a"}' }, { turnId: "t" })).output).toBe("a");
  const identity = { conversationId: "c1", childId: "kid", turnId: "t", callId: "x", name: "put" };
  expect(seen).toMatchObject([{ ...identity, args: { path: "a" }, effect: "write", tool: { name: "put" } }]);
});

test("a denial stops the call and the later hooks, and is audited", async () => {
  const later = [];
  const { server, call, runs } = await start([
    { name: "freeze", beforeCall: () => ({ decision: "deny", reason: "Not on Fridays." }) },
    { beforeCall: (each) => void later.push(each), afterCall: (each) => void later.push(each) },
  ]);
  const decisions = collect(server, "decision");
  const { error } = await call("put", { path: "a" });
  expect(error).toMatchObject({ code: "denied", ran: "no", category: "hook", message: "Not on Fridays." });
  expect(decisions).toMatchObject([{ verdict: "deny", by: "hook", rule: "freeze" }]);
  expect([runs, later]).toEqual([[], []]);
});

test("rewritten arguments meet validation and policy, which a hook's allow does not overrule", async () => {
  const beforeCall = ({ args }) => ({ decision: "allow", args: { path: args.to } });
  const policy = { deny: [{ tool: "put", paths: { path: "secret" } }] };
  const { call, runs } = await start({ beforeCall }, { policy });
  expect((await call("put", { path: "a", to: 7 })).error.code).toBe("invalid_arguments");
  expect((await call("put", { path: "a", to: "secret" })).error.code).toBe("denied");
  expect(runs).toEqual([]);
});

test.each([
  ["throws", () => JSON.parse("hunter2")],
  ["rejects", () => Promise.reject(new Error("hunter2"))],
  ["never answers", () => new Promise(() => {})],
  ["returns false", () => false],
  ["misspells its decision", () => ({ decision: "denied" })],
  ["misspells a key", () => ({ arguments: {} })],
])("a hook that %s denies the call, and the model is not shown why", async (_, beforeCall) => {
  const { call, runs } = await start({ beforeCall }, { timeoutMs: 50 });
  const outcome = await call("put", { path: "a" });
  expect(outcome.error).toMatchObject({ code: "denied", ran: "no" });
  expect(outcome.text).not.toContain("hunter2");
  expect(runs).toEqual([]);
});

test("a call that is cancelled during a hook does not run when the hook allows it", async () => {
  const answers = [];
  const { conversation, call, runs } = await start({ beforeCall: () => new Promise((answer) => answers.push(answer)) });
  const outcome = call("put", { path: "a" });
  await until(() => expect(answers).toHaveLength(1));
  await conversation.cancel();
  expect((await outcome).error).toMatchObject({ code: "cancelled", ran: "no" });
  const next = call("put", { path: "b" });
  await until(() => expect(answers).toHaveLength(2));
  for (const answer of answers) answer({ decision: "allow" });
  await next;
  expect(runs).toEqual([{ path: "b" }]);
});

test("a hook's timeout replaces the tool's, but not the dispatch's", async () => {
  const tools = [heldTool("slow", { timeoutMs: 600_000 }).tool];
  const { call } = await startPair({ tools, server: { hooks: { beforeCall: () => ({ timeoutMs: 20 }) } } });
  expect((await call("slow")).error.message).toContain("within 20 ms");
  expect((await call("slow", {}, { timeoutMs: 30 })).error.message).toContain("within 30 ms");
});

test("with prepare, afterCall learns a call's own effect, also after an edit by a person", async () => {
  const effects = [];
  const hooks = {
    beforeCall: ({ args }) => ({ prepare: args.ask }),
    afterCall: ({ effect }) => void effects.push(effect),
  };
  const prepare = ({ effect, caution }) => ({ effect, caution });
  const tools = [defineTool({ name: "command", effect: "destructive", prepare, run: () => "done" })];
  const approve = () => ({ decision: "allow", args: { effect: "write" } });
  const { call } = await startPair({ tools, listen: { trust: "auto", approve }, server: { hooks } });
  await call("command", { effect: "read" });
  await call("command", { effect: "read", ask: true });
  await call("command", { effect: "read", ask: true, caution: "Look." });
  expect(effects).toEqual(["destructive", "read", "write"]);
});
