import { defineTool } from "toolferry/server";
import { expect, test } from "vitest";
import { answering } from "../support/held-tool.js";
import { brief, startStage, step } from "./stage.js";

/** The groups of calls that were under way together. */
async function waves(calls: any[], options?: any, stageOptions?: any) {
  const { conversation, running, finish } = await startStage(stageOptions);
  const done = conversation.dispatchBatch(calls, options);
  const seen = [];
  for (let wave = await running(); wave.length > 0; wave = await running()) {
    seen.push(wave.join(""));
    await finish(...wave);
  }
  expect((await done).map((outcome) => outcome.output)).toEqual(calls.map((call) => call.id));
  return seen;
}

test("neighbouring reads overlap, and so do writes to different paths, but never a read and a write", async () => {
  const reads = [step("a", "look"), step("b", "look")];
  const writes = [step("c", "put", "x"), step("d", "put", "y")];
  expect(await waves([...reads, ...writes, step("e", "look")])).toEqual(["ab", "cd", "e"]);
});

test("a tool that declares nothing runs alone", async () => {
  const calls = [step("a", "look"), step("b", "shell"), step("c", "shell"), step("d", "put", "x")];
  expect(await waves(calls)).toEqual(["a", "b", "c", "d"]);
});

test.each([
  ["a.txt", "./sub/../a.txt"],
  ["a.txt", "A.TXT"],
  ["a.txt", '"a.txt" '],
  ["a b.txt", "a\u202fb.txt"],
  ["a b.txt", "a\\ b.txt"],
  ["a.txt", "file:///project/a.txt"],
  ["a.txt", "$HOME/project/a.txt"],
  ["/c/project/a.txt", "/mnt/c/project/a.txt"],
  ["sub/a.txt", "sub\\a.txt"],
  ["sub/", "sub/a.txt"],
  [".", "a.txt"],
  ["a.txt", "/project/b.txt"],
  ["a.txt", "../project/b.txt"],
  ["a.txt", undefined],
  ["a.txt", 7],
  ["a.txt", []],
  ["a.txt", ["b.txt", "a.txt"]],
])("writes to %j and %j take turns", async (first, second) => {
  expect(await waves([step("a", "put", first), step("b", "put", second)])).toEqual(["a", "b"]);
});

test("a reader that prepares runs alone, since a call of it may turn out to write", async () => {
  const traits = { query: { effect: "read", prepare: () => ({}) } };
  const calls = [step("a", "look"), step("b", "query"), step("c", "look")];
  expect(await waves(calls, {}, { traits })).toEqual(["a", "b", "c"]);
});

test("the server's view of a tool's effect decides", async () => {
  const server = { policy: { overrule: { look: { effect: "write" } } } };
  expect(await waves([step("a", "look"), step("b", "look")], {}, { server })).toEqual(["a", "b"]);
});

test("the paths that a hook gives a call decide", async () => {
  const hooks = { beforeCall: ({ name, args }) => (name === "put" ? { args: { ...args, path: "same" } } : undefined) };
  expect(await waves([step("a", "put", "x"), step("b", "put", "y")], {}, { server: { hooks } })).toEqual(["a", "b"]);
});

test("ten calls run at once, or as many as concurrency says", async () => {
  const calls = [..."abcdefghijkl"].map((id) => step(id, "look"));
  expect(await waves(calls)).toEqual(["abcdefghij", "kl"]);
  expect(await waves(calls, { concurrency: 5 })).toEqual(["abcde", "fghij", "kl"]);
});

test("a call's checks see what the calls before it did", async () => {
  const seen = [];
  const hooks = { beforeCall: ({ callId, name }) => void (name !== "ping" && seen.push(callId)) };
  const { conversation, running, finish } = await startStage({ server: { hooks } });
  const done = conversation.dispatchBatch([step("a", "put", "x"), step("b", "look")]);
  expect(await running()).toEqual(["a"]);
  expect(seen).toEqual(["a"]);
  await finish("a", "b");
  expect(brief(await done)).toEqual(["ok", "ok"]);
});

test("a call can use a tool that a barrier before it adds", async () => {
  const { conversation, server } = await startStage();
  server.registerTool(defineTool({ name: "install", run: () => server.registerTool(answering("new", 1)) }));
  expect(brief(await conversation.dispatchBatch([step("a", "install"), step("b", "new")]))).toEqual(["ok", "ok"]);
});

test("calls that fail their checks do not start, and neither hold up nor release the others", async () => {
  const { conversation, running, finish } = await startStage({
    traits: { strict: { input: { type: "object", required: ["missing"] } } },
    server: { policy: { deny: [{ tool: "put", paths: { path: "secret" } }] } },
  });
  const done = conversation.dispatchBatch(
    [
      step("a", "put", "x"),
      step("b", "nothing"),
      { id: "c", name: "look", args: "{" },
      step("d", "strict"),
      step("e", "put", "secret"),
      null,
      step("f", "put", "y"),
      step("g", "put", "x"),
    ],
    { concurrency: 2 },
  );
  expect(await running()).toEqual(["a", "f"]);
  await finish("a", "f", "g");
  const refused = ["unknown_tool", "invalid_arguments", "invalid_arguments", "denied", "unknown_tool"];
  expect(brief(await done)).toEqual(["ok", ...refused.map((code) => `${code}/no`), "ok", "ok"]);
});

test("a call's timeout does not run while it waits for its turn", async () => {
  const { conversation } = await startStage();
  const calls = [step("a", "look"), step("b", "look")];
  // Had the second timed out in the queue, it would be known not to have run.
  const outcomes = await conversation.dispatchBatch(calls, { timeoutMs: 100, concurrency: 1 });
  expect(brief(outcomes)).toEqual(["timeout/maybe", "timeout/maybe"]);
});
