import { defineTool } from "toolferry/server";
import { describe, expect, test } from "vitest";
import { startPair, until } from "../support/pair.js";
import { brief, startStage, step } from "./stage.js";

describe.each([
  ["the client", {}],
  ["the server", { traits: { risky: { paths: ["path"] } }, server: { policy: { ask: ["risky"] } } }],
])("when %s asks for approval", (_, options) => {
  test("the call gives up its slot, and waits for one afterwards", async () => {
    const { conversation, asked, running, finish } = await startStage(options);
    const calls = [step("a", "risky", "x"), step("b", "put", "y"), step("c", "put", "z")];
    const done = conversation.dispatchBatch(calls, { concurrency: 1 });
    (await asked("a"))(true);
    expect(await running()).toEqual(["b"]);
    await finish("b");
    expect(await running()).toEqual(["a"]);
    await finish("a", "c");
    expect(brief(await done)).toEqual(["ok", "ok", "ok"]);
  });

  test("a later call on the same path waits for the answer, and runs after a refusal", async () => {
    const { conversation, asked, running, finish } = await startStage(options);
    const done = conversation.dispatchBatch([step("a", "risky", "x"), step("b", "put", "x")]);
    const answer = await asked("a");
    expect(await running()).toEqual([]);
    answer(false);
    await finish("b");
    expect(brief(await done)).toEqual(["denied/no", "ok"]);
  });

  test("a call that is edited onto a running call's path waits for it", async () => {
    const { conversation, asked, started, running, finish } = await startStage(options);
    const done = conversation.dispatchBatch([step("a", "risky", "x"), step("b", "put", "y")]);
    await started("b");
    (await asked("a"))({ decision: "allow", args: { id: "a", path: "y" } });
    expect(await running()).toEqual(["b"]);
    await finish("b", "a");
    expect(brief(await done)).toEqual(["ok", "ok"]);
  });

  test("two calls that are edited onto one path take turns, in order", async () => {
    const { conversation, asked, running, finish } = await startStage(options);
    const done = conversation.dispatchBatch([step("a", "risky", "x"), step("b", "risky", "y")]);
    (await asked("b"))({ decision: "allow", args: { id: "b", path: "x" } });
    expect(await running()).toEqual([]);
    (await asked("a"))({ decision: "allow", args: { id: "a", path: "x" } });
    expect(await running()).toEqual(["a"]);
    await finish("a", "b");
    expect(brief(await done)).toEqual(["ok", "ok"]);
  });

  test("a call that is edited off a path frees it at once", async () => {
    const { conversation, asked, running, finish } = await startStage(options);
    const done = conversation.dispatchBatch([step("a", "risky", "x"), step("b", "put", "x")]);
    (await asked("a"))({ decision: "allow", args: { id: "a", path: "y" } });
    expect(await running()).toEqual(["a", "b"]);
    await finish("a", "b");
    await done;
  });

  test("an approved call that is cancelled while it waits for a slot has not run", async () => {
    const { conversation, asked, running, finish } = await startStage(options);
    const stop = new AbortController();
    const batch = conversation.batch({ concurrency: 1 });
    batch.add(step("a", "risky", "x"), { signal: stop.signal });
    batch.add(step("b", "put", "y"));
    batch.add(step("c", "put", "z"));
    (await asked("a"))(true);
    await running();
    stop.abort();
    await finish("b", "c");
    expect(brief(await batch.end())).toEqual(["cancelled/no", "ok", "ok"]);
  });

  test("a server tool gives up its slot while its own call waits, and counts again afterwards", async () => {
    const { server, conversation, asked, started, running, finish } = await startStage(options);
    const run = ({ id }, context) => context.conversation.dispatch(step(id, "risky", "x"));
    server.registerTool(defineTool({ name: "outer", paths: ["path"], run }));
    const calls = [step("a", "outer", "x"), step("b", "put", "y"), step("c", "put", "z")];
    const done = conversation.dispatchBatch(calls, { concurrency: 1 });
    await started("b");
    (await asked("a"))(true);
    await running();
    await finish("b");
    expect(await running()).toEqual(["a"]);
    await finish("a", "c");
    expect(brief(await done)).toEqual(["ok", "ok", "ok"]);
  });
});

test("an open question needs no slot", async () => {
  const { conversation, running, finish } = await startStage({
    traits: { ask: { effect: "read", interactive: true } },
  });
  const done = conversation.dispatchBatch([step("a", "look"), step("b", "ask"), step("c", "look")], { concurrency: 1 });
  expect(await running()).toEqual(["a", "b"]);
  await finish("a", "c", "b");
  expect(brief(await done)).toEqual(["ok", "ok", "ok"]);
});

test("of 2,000 writes that need approval, 100 are asked about at a time, and all run", async () => {
  const waiting = [];
  let yes: true | undefined;
  const approve = () => yes ?? new Promise((answer) => waiting.push(answer));
  const tools = [defineTool({ name: "put", paths: ["path"], run: () => "done" })];
  const { conversation, call } = await startPair({ tools, server: { policy: { trust: "ask" }, approve } });
  const done = conversation.dispatchBatch(Array.from({ length: 2000 }, (_, n) => step(`${n}`, "put", `${n}.ts`)));
  await until(() => expect(waiting.length).toBeGreaterThanOrEqual(100));
  yes = true;
  await call("put");
  expect(waiting).toHaveLength(100);
  for (const answer of waiting) answer(true);
  expect(new Set(brief(await done))).toEqual(new Set(["ok"]));
});

test("equal reads that the loop guard lines up do not keep the first from its slot", async () => {
  const tools = [defineTool({ name: "look", effect: "read", run: () => "seen" })];
  const server = { guards: { loops: true }, policy: { ask: ["look"] }, approve: async () => true };
  const { conversation } = await startPair({ tools, server });
  const outcomes = await conversation.dispatchBatch([{ name: "look" }, { name: "look" }], { concurrency: 1 });
  expect(brief(outcomes)).toEqual(["ok", "ok"]);
});
