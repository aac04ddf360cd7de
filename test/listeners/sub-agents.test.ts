import { expect, test } from "vitest";
import { aborted, answering, heldTool } from "../support/held-tool.js";
import { startPair } from "../support/pair.js";

const TOOLS = [
  answering("read", "read", { effect: "read" }),
  answering("git_log", "git_log", { effect: "read" }),
  answering("git_push", "git_push"),
];
const names = async (conversation: any) => (await conversation.tools()).map((tool: any) => tool.name);

test("a child uses its parent's listeners, with call ids of its own", async () => {
  const work = heldTool("work");
  const { conversation } = await startPair({ tools: [work.tool] });
  const child = conversation.child();
  const agents = [conversation, child, conversation.child(), child.child()];
  const outcomes = agents.map((agent, n) => agent.dispatch({ id: "call_0", name: "work", args: { n } }));
  expect((await child.dispatch({ id: "call_0", name: "work" })).error?.code).toBe("duplicate_call");
  await work.started(4);
  for (const run of work.runs.toReversed()) run.finish(run.args.n);
  expect(await Promise.all(outcomes)).toMatchObject([0, 1, 2, 3].map((output) => ({ callId: "call_0", output })));
});

test("a child's turns are its own, and its id finds them again", async () => {
  let runs = 0;
  const { conversation } = await startPair({ tools: [answering("count", 0, { run: () => ++runs })] });
  const count = async (agent: any) => (await agent.dispatch({ id: "c", name: "count" }, { turnId: "t" })).output;
  const counts = [await count(conversation)];
  for (const id of ["a", "b", "a"]) counts.push(await count(conversation.child({ id })));
  expect(counts).toEqual([1, 2, 3, 2]);
});

test("a child can only narrow the tools, by name or by a test", async () => {
  const { conversation } = await startPair({ tools: TOOLS });
  const git = conversation.child({ id: "git", tools: ["git_*"] });
  const reader = git.child({ id: "reader", tools: (tool) => tool.effect === "read" });
  expect(reader.childId).toBe("git/reader");
  expect(await names(git)).toEqual(["git_log", "git_push"]);
  expect(await names(reader)).toEqual(["git_log"]);
  expect(await names(reader.child({ tools: ["*"] }))).toEqual(["git_log"]);
  expect(await names(conversation.child({ tools: [] }))).toEqual([]);
  expect(await names(conversation)).toHaveLength(3);
});

test("what a child is not offered it cannot call, by any way in", async () => {
  const push = heldTool("git_push");
  const { conversation, listener } = await startPair({
    tools: [TOOLS[0], push.tool],
    server: { tools: [answering("on_server", 1)] },
  });
  const child = conversation.child({ tools: ["read"] });
  await child.forward({ id: "forwarded", name: "git_push" });
  const outcomes = await Promise.all([
    child.dispatch({ id: "forwarded", name: "git_push" }),
    child.dispatch({ id: "named", name: "git_push" }, { listener: listener.id }),
    child.dispatch({ id: "local", name: "on_server" }),
  ]);
  for (const { error } of outcomes) {
    expect(error).toMatchObject({ code: "unknown_tool", ran: "no", message: expect.stringMatching(/call: read\.$/) });
  }
  expect((await child.dispatch({ id: "allowed", name: "read" })).ok).toBe(true);
  expect(push.runs).toEqual([]);
});

test("cancelling a child ends its calls and those below it, and no others", async () => {
  const work = heldTool("work");
  const { conversation } = await startPair({ tools: [work.tool] });
  const child = conversation.child({ id: "a" });
  const agents = [child, child.child(), conversation.child({ id: "ab" }), conversation];
  const outcomes = agents.map((agent, n) => agent.dispatch({ id: "c", name: "work", args: { n } }));
  await work.started(4);
  await child.cancel();
  await Promise.all(work.runs.filter((run) => run.args.n < 2).map(aborted));
  for (const run of work.runs) run.finish("done");
  const results = (await Promise.all(outcomes)).map((outcome) => outcome.error?.code ?? outcome.output);
  expect(results).toEqual(["cancelled", "cancelled", "done", "done"]);
});

test("cancelling a conversation settles everything open in it, and later calls run", async () => {
  const [work, confirm, local] = [heldTool("work"), heldTool("confirm", { interactive: true }), heldTool("local")];
  const { server, conversation, call } = await startPair({
    tools: [work.tool, confirm.tool, ...TOOLS],
    server: { tools: [local.tool] },
  });
  const outcomes = [call("confirm"), call("local"), conversation.child().child().dispatch({ id: "c", name: "work" })];
  const runs = await Promise.all([work, confirm, local].map((held) => held.started()));
  await server.conversation("c2").cancel();
  expect(server.stats().pendingCalls).toBe(3);
  await server.conversation("c1").cancel();
  expect(server.stats().pendingCalls).toBe(0);
  for (const { error } of await Promise.all(outcomes)) expect(error).toMatchObject({ code: "cancelled", ran: "maybe" });
  await Promise.all(runs.map(aborted));
  expect((await call("read")).ok).toBe(true);
});

test("bad options for a child are refused by name", async () => {
  const { conversation } = await startPair();
  expect(() => conversation.child({ tool: ["read"] })).toThrow('Did you mean "tools"?');
  expect(() => conversation.child({ tools: "read" })).toThrow("tools must be a list of names or a function");
  expect(() => conversation.child({ id: "a/b" })).toThrow('id cannot contain "/"');
});
