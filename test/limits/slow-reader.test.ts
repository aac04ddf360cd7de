import { setImmediate as nextTurn } from "node:timers/promises";
import { defineTool } from "toolferry/client";
import { codecs } from "toolferry/protocol";
import { expect, test } from "vitest";
import { answering, collect, heldTool } from "../support/held-tool.js";
import { startPair, startServer, until } from "../support/pair.js";
import { RawClient, rawTool } from "../support/raw-client.js";

const MiB = 1024 * 1024;
/** Far more than the kernel holds for a socket that is not read. */
const HUGE = new Uint8Array(30 * MiB);

/** A server with a client that has stopped reading, and one that has not. */
async function startFrozen(options: object = {}, listen: object = {}) {
  const work = heldTool("work");
  const started = await startPair({ tools: [answering("quick", 1), work.tool], server: options });
  const features = ["chunks", "resume"];
  const frozen = started.own(await RawClient.greet(started.url, { features }, { codec: "msgpack" }));
  await frozen.listen("c1", [rawTool("slow")], listen);
  frozen.socket.pause();
  return { ...started, frozen, work };
}

/** Reads again, and takes all that was queued. */
async function thaw(frozen: RawClient) {
  frozen.socket.resume();
  frozen.send({ type: "Ping" });
  await until(() => expect(frozen.inbox.at(-1)?.type).toBe("Pong"));
  return frozen.inbox.splice(0);
}

test("a frozen client delays no other, and its calls end by their deadline with the truth", async () => {
  const { call } = await startFrozen();
  const sent = call("slow", {}, { timeoutMs: 200 });
  const [cut, queued] = [call("slow", { HUGE }, { timeoutMs: 200 }), call("slow", {}, { timeoutMs: 100 })];
  const open = call("slow", { HUGE });
  expect((await call("quick")).ok).toBe(true);
  const errors = (await Promise.all([sent, cut, queued])).map(({ error }) => `${error.code} ${error.ran}`);
  expect(errors).toEqual(["timeout maybe", "timeout no", "timeout no"]);
  expect(await Promise.race([open, "still open"])).toBe("still open");
});

test("a cancellation overtakes a large frame, which still arrives whole", async () => {
  const { call, frozen } = await startFrozen();
  const controller = new AbortController();
  const cancelled = call("slow", {}, { signal: controller.signal });
  void call("slow", { HUGE });
  await call("quick");
  controller.abort();
  await cancelled;
  const frames = await thaw(frozen);
  const chunks = frames.filter((frame) => frame.type === "Chunk");
  const cancel = frames.findIndex((frame) => frame.type === "ToolCallCancel");
  expect(cancel).toBeGreaterThan(frames.indexOf(chunks[0]));
  expect(cancel).toBeLessThan(frames.indexOf(chunks.at(-1)));
  expect(chunks.reduce((bytes, chunk) => bytes + chunk.data.length, 0)).toBe(chunks[0].total);
});

test("a call withdrawn halfway through its chunks never runs, and the next large one does", async () => {
  const sizes: number[] = [];
  const { call } = await startPair({
    tools: [defineTool({ name: "size", run: (args) => sizes.push(args.data.length) })],
  });
  const controller = new AbortController();
  const withdrawn = call("size", { data: HUGE }, { signal: controller.signal });
  await nextTurn();
  controller.abort();
  expect((await withdrawn).error).toMatchObject({ code: "cancelled", ran: "no" });
  await call("size", { data: HUGE.subarray(0, 3 * MiB) });
  expect(sizes).toEqual([3 * MiB]);
});

test("beyond maxUnsentBytes new calls are refused, and they work again once the client reads", async () => {
  const { call, frozen } = await startFrozen({ limits: { maxUnsentBytes: 40 * MiB } });
  void call("slow", { HUGE });
  const message = expect.stringContaining("maxUnsentBytes = 41943040");
  expect((await call("slow", { HUGE })).error).toMatchObject({
    code: "limit_reached",
    ran: "no",
    retryable: true,
    message,
  });
  await thaw(frozen);
  const again = call("slow");
  frozen.reply(await frozen.next("ToolCallForward"), "done");
  expect((await again).output).toBe("done");
});

test("send waits for a slow reader, and refuses a sender that does not wait", async () => {
  const { url, own, conversation } = await startServer({ limits: { maxUnsentBytes: 40 * MiB } });
  const raw = own(await RawClient.greet(url, { features: ["chunks"] }, { codec: "msgpack" }));
  await raw.listen("c1");
  raw.socket.pause();
  const sending = conversation.send(HUGE);
  await expect(conversation.send(HUGE)).rejects.toThrow("maxUnsentBytes = 41943040");
  expect(await Promise.race([sending, nextTurn("waiting")])).toBe("waiting");
  raw.socket.resume();
  expect(await sending).toBe(1);
});

test("a slow watcher loses progress and no result, and the caller loses neither", async () => {
  const { call, frozen, work } = await startFrozen({}, { watch: true });
  void call("slow", { HUGE });
  const updates: unknown[] = [];
  const outcome = call("work", {}, { onProgress: (update) => updates.push(update) });
  const run = await work.started();
  for (const step of [1, 2, 3]) run.context.progress(step);
  run.finish("done");
  expect([(await outcome).output, updates]).toEqual(["done", [1, 2, 3]]);
  const seen = (await thaw(frozen)).filter((frame) => frame.call?.name === "work");
  expect(seen.map((frame) => frame.call.state)).toEqual(["pending", "running", "finished"]);
});

test("a burst of large calls does not cost a watcher its connection, only their bodies", async () => {
  const large = "x".repeat(MiB);
  const server = { limits: { maxUnsentBytes: 4 * MiB }, maxResultChars: MiB, tools: [answering("local", large)] };
  const { call, client, listener } = await startPair({ server, listen: { watch: true } });
  const [seen, states] = [collect(listener, "call"), collect(client, "state")];
  await Promise.all(Array.from({ length: 20 }, () => call("local", { large })));
  const finished = () => seen.filter((update) => update.state === "finished");
  await until(() => expect(finished().length + states.length).toBeGreaterThanOrEqual(20));
  expect(states).toEqual([]);
  expect(finished().map(({ outcome }) => outcome.ok)).toEqual(Array(20).fill(true));
  expect(finished().at(-1).outcome.content[0].text).toContain("maxUnsentBytes = 4194304");
});

test("a handler that floods progress loses some of it, and not its result", async () => {
  const run = (_args: unknown, { progress }: any) => {
    for (let step = 0; step < 1000; step++) progress({ step, data: HUGE.subarray(0, 100_000) });
    return "done";
  };
  const { call } = await startPair({ tools: [defineTool({ name: "flood", run })] });
  const steps: number[] = [];
  expect((await call("flood", {}, { onProgress: ({ step }) => steps.push(step) })).output).toBe("done");
  expect(steps[0]).toBe(0);
  expect(steps.length).toBeLessThan(1000);
});

test("a reader that stays behind is dropped, and the others get every message", async () => {
  const { server, conversation, listener } = await startFrozen({ limits: { maxUnsentBytes: 2 * MiB } });
  const received = collect(listener, "message");
  let sent = 0;
  while (server.stats().connections === 2 && sent < 100) {
    await conversation.send(HUGE.subarray(0, MiB));
    sent++;
    await until(() => expect(received.length).toBe(sent));
  }
  expect(await conversation.listeners()).toMatchObject([{ id: listener.id }]);
});

test.each([
  ["errors", { type: "ReplyToTool", conversationId: "x".repeat(500), callId: "1" }],
  ["acknowledgements", { type: "ReplyToTool", conversationId: "c1", callId: "1", ticket: "x".repeat(500) }],
])("a client that provokes %s and never reads them is dropped", async (_, frame) => {
  const { server, frozen } = await startFrozen({ limits: { maxUnsentBytes: MiB }, resumeWindowMs: 600_000 });
  const message = codecs.msgpack.encode(Array(1024).fill(frame));
  for (let round = 0; round < 100 && server.stats().connections === 2; round++) {
    await new Promise((resolve) => frozen.socket.send(message, resolve));
    await nextTurn();
  }
  expect(server.stats().connections).toBe(1);
});
