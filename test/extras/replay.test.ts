import { defineTool } from "toolferry/client";
import { finalAnswer, replay, toolSearch } from "toolferry/extras";
import { content, defineTool as defineServerTool, ToolError } from "toolferry/server";
import { expect, test } from "vitest";
import { answering, heldTool } from "../support/held-tool.js";
import { agentOf, startAgent } from "./agent.js";
import { counter, startRecording, startReplay } from "./recorded.js";

const bytes = Uint8Array.of(0, 10, 255);
const image = { type: "image", mimeType: "image/png", data: bytes } as const;

test("the agent sees the same tools and outcomes, with no client", async () => {
  const tools = [
    answering("bytes", { bytes, lookalike: { $bytes: "AAAA" }, text: "\uFEFFa\r\n\u2028😀" }, { effect: "read" }),
    answering("image", content("Look:", image), { description: "A picture." }),
    answering("nothing", undefined),
    answering("long", "line\n".repeat(20_000)),
    answering("strict", "", { input: { type: "object", required: ["a"] } }),
    heldTool("hangs").tool,
    defineTool({
      name: "fails",
      run() {
        throw new ToolError("Busy.", { category: "busy", retryAfterMs: 5, output: content(image) });
      },
    }),
  ];
  const run = async ({ conversation }: any) => {
    const seen = [await conversation.tools()];
    for (const name of [...tools.map((tool) => tool.name), "unknown"]) {
      const options = name === "hangs" ? { timeoutMs: 50 } : {};
      const outcome = await conversation.dispatch({ id: name, name, args: { data: Buffer.from(bytes) } }, options);
      seen.push({ ...outcome, durationMs: 0 });
    }
    return structuredClone(seen);
  };
  const recording = await startRecording(tools);
  const live = await run(recording);
  expect(live.flatMap((seen) => seen.error?.code ?? [])).toEqual([
    "invalid_arguments",
    "timeout",
    "tool_error",
    "unknown_tool",
  ]);
  expect(await run(startReplay(recording.path))).toEqual(live);
});

test("a batch replays in call order, though its calls ended in another", async () => {
  const held = heldTool("peek", { effect: "read" });
  const { path, conversation } = await startRecording([held.tool]);
  const calls = [{ name: "peek" }, { name: "peek" }, { name: "peek" }];
  const batch = conversation.batch();
  const outcomes = calls.map((call) => batch.add(call));
  await held.started(3);
  for (const index of [2, 0, 1]) {
    held.runs[index].finish(index);
    await outcomes[index];
  }
  const replayed = await startReplay(path).conversation.dispatchBatch(calls);
  expect(replayed.map(({ output }) => output)).toEqual([0, 1, 2]);
});

async function twoCalls() {
  const { path, call } = await startRecording([counter()]);
  await call("count", { a: 1, b: 2 });
  await call("count", { a: 2 });
  return path;
}

test("a miss is an error that names what was expected, and uses nothing up", async () => {
  const { call, remaining } = startReplay(await twoCalls());
  expect((await call("count", { a: 2 })).error).toEqual({
    code: "unavailable",
    category: "replay_miss",
    message: 'The recording does not have count {"a":2} here. Next in it is count {"a":1,"b":2}.',
    retryable: false,
    ran: "no",
  });
  expect((await call("count", '{"b":2,"a":1}')).output).toBe(1);
  expect(remaining()).toEqual([{ name: "count", args: { a: 2 } }]);
  expect((await call("count", { a: 2 })).output).toBe(2);
  expect((await call("count", { a: 2 })).text).toMatch(/It has no more calls\.$/);
});

test("the order can be let go", async () => {
  const { call } = startReplay(await twoCalls(), { ordered: false });
  expect([(await call("count", { a: 2 })).output, (await call("count", { a: 1, b: 2 })).output]).toEqual([2, 1]);
});

test.for([
  ["live", 101],
  ["error", undefined],
])("with a client connected and onMiss %s, a miss gives %s", async ([onMiss, output]: any) => {
  const { call } = await startAgent(replay(await twoCalls(), { onMiss }), [counter("count", 100)]);
  expect([(await call("count")).output, (await call("count", { a: 1, b: 2 })).output]).toEqual([output, 1]);
});

test("each conversation has its own place and its own copies, and forget() rewinds", async () => {
  const recording = await startRecording([answering("list", [1])]);
  await recording.call("list");
  const { call, server, conversation } = startReplay(recording.path);
  (await call("list")).output.push(2);
  expect((await agentOf(server.conversation("second")).call("list")).output).toEqual([1]);
  await conversation.forget();
  expect((await call("list")).output).toEqual([1]);
});

test("sub-agents replay their own calls, whatever their ids and interleaving", async () => {
  const recording = await startRecording([counter()]);
  const [a, b] = [1, 2].map(() => agentOf(recording.conversation.child()));
  for (const [agent, job] of [
    [a, "a"],
    [b, "b"],
    [recording, "x"],
    [a, "x"],
    [b, "x"],
  ] as any)
    await agent.call("count", { job });
  const main = startReplay(recording.path);
  const [c, d] = [1, 2].map(() => agentOf(main.conversation.child()));
  const outputs = [];
  for (const [agent, job] of [
    [c, "b"],
    [c, "x"],
    [d, "a"],
    [d, "x"],
    [main, "x"],
  ] as any)
    outputs.push((await agent.call("count", { job })).output);
  expect(outputs).toEqual([2, 5, 1, 4, 3]);
});

test("a turn's repeated dispatch gets the same outcome, as it does live", async () => {
  const run = async ({ conversation }: any) => {
    const outputs = [];
    for (const turnId of ["t1", "t1", "t2"])
      outputs.push((await conversation.dispatch({ id: "x", name: "count" }, { turnId })).output);
    return outputs;
  };
  const recording = await startRecording([counter()]);
  expect([await run(recording), await run(startReplay(recording.path))]).toEqual(Array(2).fill([1, 1, 2]));
});

test("a server tool is replayed whole or, with rerun, runs on its recorded calls", async () => {
  const times = (factor: number) =>
    defineServerTool({
      name: "outer",
      run: async (_, { conversation }) => factor * Number((await agentOf(conversation).call("count")).output),
    });
  const { path, call } = await startRecording([counter()], { server: { tools: [times(10)] } });
  await call("outer");
  await call("count");
  for (const [rerun, output] of [
    [[], 10],
    [["outer"], 7],
  ]) {
    const again = startReplay(path, { rerun, server: { tools: [times(7)] } });
    expect([(await again.call("outer")).output, (await again.call("count")).output]).toEqual([output, 2]);
    expect(again.remaining()).toEqual([]);
  }
});

test("with tool search, the offer grows as it did", async () => {
  const run = async ({ call, offered }: any) => [
    await offered(),
    (await call("tool_search", { query: "rare" })).text,
    await offered(),
    (await call("rare")).output,
  ];
  const recording = await startRecording([answering("rare", "found", { deferred: true })], { hooks: [toolSearch()] });
  const live = await run(recording);
  expect(live).toMatchObject([["tool_search"], expect.any(String), ["rare", "tool_search"], "found"]);
  expect(await run(startReplay(recording.path, { hooks: [toolSearch()] }))).toEqual(live);
});

test("a final answer is taken in a replay too", async () => {
  const [first, second] = [1, 2].map(() => finalAnswer({ input: { type: "object" } }));
  const recording = await startRecording([], { hooks: [first] });
  await recording.call("final_answer", { summary: "Done." });
  const { call, conversation } = startReplay(recording.path, { hooks: [second] });
  await call("final_answer", { summary: "Done." });
  expect(second.answer(conversation)).toEqual({ summary: "Done." });
});

test("a call of an alias keeps that name", async () => {
  const server = { aliases: { Count: "count" } };
  const { path, call } = await startRecording([counter()], { server });
  await call("Count");
  expect(await startReplay(path, { server }).call("Count")).toMatchObject({ name: "Count", output: 1 });
});
