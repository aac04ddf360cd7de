import { createHook } from "node:async_hooks";
import { defineTool } from "toolferry/client";
import { createTestPair } from "toolferry/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { nextState, pass, record, SECRET, startRig } from "./resume/rig.js";
import { CODECS } from "./support/pair.js";

const echo = defineTool({ name: "echo", effect: "read", input: { type: "object" }, run: (args) => args });
const CALL = { id: "call_1", name: "echo", args: { bytes: new Uint8Array([1, 2]) } };

async function pairOf(options: any) {
  const pair = await createTestPair(options);
  onTestFinished(pair.close);
  return pair;
}

test.each(CODECS)("carries a call in %s, on the real clock and with no socket", async (codec) => {
  const created: string[] = [];
  const watcher = createHook({ init: (_, kind) => void created.push(kind) }).enable();
  onTestFinished(() => void watcher.disable());
  const { conversation } = await pairOf({ tools: [echo], client: { codec } });
  expect(await conversation.dispatch(CALL)).toMatchObject({ ok: true, output: CALL.args });
  expect(created.filter((kind) => kind.startsWith("TCP"))).toEqual([]);
});

test("needs no fake clock to move for a call, or for a result that travels in chunks", async () => {
  const { call } = await startRig({ tools: [echo] });
  const text = "x".repeat(5_000_000);
  const outcomes = await Promise.all([call("echo", { text }), call("echo", { n: 1 })]);
  expect(outcomes.map(({ output }) => output)).toEqual([{ text }, { n: 1 }]);
});

test("signs a token for a server that has a secret, unless it is given one", async () => {
  const { conversation, addClient, server } = await pairOf({ server: { secret: SECRET }, conversationId: "c9" });
  expect(await conversation.listeners()).toMatchObject([{ subject: "test", conversationId: "c9" }]);
  await expect(addClient({ client: { token: "wrong" } })).rejects.toMatchObject({ code: "unauthorized" });
  expect(server.stats().connections).toBe(1);
});

test("each client has a network of its own", async () => {
  const { addClient, network, client, call } = await startRig();
  const second = await addClient({ tools: [echo], listen: { name: "second" } });
  network.cut({ stayDown: true });
  await pass(1000);
  expect([client.state, second.client.state]).toEqual(["reconnecting", "connected"]);
  expect(await call("echo", {}, { listener: "second" })).toMatchObject({ ok: true });
});

test("a silent outage makes attempts hang, and the one that is hanging goes through when it ends", async () => {
  const { network, client } = await startRig();
  const states = record(client, "state");
  network.cut({ silent: true, stayDown: true });
  await pass(65_000);
  expect(states.map(({ error }) => error.code)).toEqual(["silent", "timeout"]);
  const connected = nextState(client, "connected");
  network.restore();
  expect(await connected).toEqual({ state: "connected", resumed: true });
});

test("a delay holds up one direction or both, and keeps the order when it ends", async () => {
  const { network, conversation, listener } = await startRig();
  const [down, up] = [record(listener, "message"), record(conversation, "message")];
  network.delay(500, "toClient");
  await Promise.all([conversation.send(1), listener.send("up")]);
  await pass(1);
  network.delay(0);
  await conversation.send(2);
  await pass(490);
  expect([down, up.length]).toEqual([[], 1]);
  await pass(20);
  expect(down).toEqual([1, 2]);
});

test("a cut loses what is on its way", async () => {
  const { network, start, runs } = await startRig({ server: { resumeWindowMs: 0 } });
  network.delay(500);
  const { outcome } = await start();
  network.cut();
  await pass(5000);
  expect([(await outcome).error.code, runs]).toEqual(["disconnected", []]);
});

test.each(CODECS)("a drop takes one frame out of a %s message that holds several", async (codec) => {
  const { network, conversation, listener, call } = await startRig({ tools: [echo], client: { codec } });
  const messages = record(listener, "message");
  const lost = network.dropNext("toClient", "ToolCallForward");
  void conversation.send("before");
  void call("echo", { n: 1 });
  expect(await call("echo", CALL.args)).toMatchObject({ output: CALL.args });
  expect(await lost).toMatchObject({ args: { n: 1 } });
  expect(messages).toEqual(["before"]);

  const any = network.dropNext("toServer");
  await listener.send("hello");
  expect(await any).toMatchObject({ type: "Message", data: "hello" });
});

test.each([
  ["a delay", (network) => network.delay(60_000)],
  ["a silent cut", (network) => network.cut({ silent: true })],
  ["an outage", (network) => network.cut({ stayDown: true })],
])("closes during %s without the clock moving", async (_fault, apply) => {
  const { network, start, close } = await startRig();
  const { outcome, run } = await start();
  apply(network);
  await close();
  expect([(await outcome).error.ran, run.signal.aborted, vi.getTimerCount()]).toEqual(["maybe", true, 0]);
});

test("refuses what is misspelt, and leaves nothing behind", async () => {
  const { network, close } = await startRig();
  expect(() => network.cut({ silently: true })).toThrow('Did you mean "silent"?');
  expect(() => network.delay(-1)).toThrow("delay: ms must be a number from 0");
  expect(() => network.delay(1, "up")).toThrow('direction must be "toServer" or "toClient"');
  expect(() => network.dropNext("toClient", "ReplyToTool")).toThrow('no "ReplyToTool" frame travels toClient');
  await close();
  await expect(createTestPair({ tool: [] })).rejects.toThrow('Did you mean "tools"?');
  await expect(createTestPair({ listen: { nmae: "x" } })).rejects.toThrow('listen has no option "nmae"');
  expect(vi.getTimerCount()).toBe(0);
});
