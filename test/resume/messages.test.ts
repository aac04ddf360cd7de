import fc from "fast-check";
import { defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { pass, record, startRig, WINDOW_MS } from "./rig.js";

const upTo = (count: number) => Array.from({ length: count }, (_, n) => n);

test("messages, calls and results arrive once and in order, wherever the cuts fall", async () => {
  const step = fc.oneof(
    fc.constantFrom("down", "up", "call", "call", "cut", "silent cut"),
    fc.constantFrom(1, 15, 40, 200),
  );
  const scripts = fc.sample(fc.array(step, { minLength: 40, maxLength: 80 }), { seed: 7, numRuns: 30 });
  const [atClient, atServer, outcomes] = [[], [], []];
  const note = defineTool({ name: "note", input: { type: "object" }, run: ({ n }) => atClient.push(n) });
  const server = { heartbeatMs: 100, timeoutMs: 10_000_000 };
  const { network, conversation, listener, call, client } = await startRig({ tools: [note], server });
  const troubles = [record(listener, "gap"), record(conversation, "messageGap"), record(client, "error")];
  listener.on("message", (n) => atClient.push(n));
  conversation.on("message", ({ data }) => atServer.push(data));
  network.delay(10);
  let [down, up] = [0, 0];
  for (const script of scripts) {
    for (const action of script) {
      if (action === "down") await conversation.send(down++);
      else if (action === "up") await listener.send(up++);
      else if (action === "call") outcomes.push(call("note", { n: down++ }));
      else if (typeof action === "number") await pass(action);
      else network.cut({ silent: action === "silent cut" });
    }
    await pass(1000);
  }
  await pass(20_000);
  expect([atClient, atServer, troubles.flat()]).toEqual([upTo(down), upTo(up), []]);
  expect((await Promise.all(outcomes)).filter(({ ok }) => !ok)).toEqual([]);
  expect(client.stats()).toEqual({ listeners: 1, openCalls: 0, unacknowledgedMessages: 0 });
});

test("messages whose acknowledgements were lost do not come twice", async () => {
  const { network, conversation, listener, comeBack, client } = await startRig();
  const [down, up] = [record(listener, "message"), record(conversation, "message")];
  const lost = [network.dropNext("toClient", "Ack"), network.dropNext("toServer", "Ack")];
  await Promise.all([conversation.send("down"), listener.send("up")]);
  await pass(50);
  await Promise.all(lost);
  network.cut();
  await comeBack();
  expect([down, up.map(({ data }) => data), client.stats().unacknowledgedMessages]).toEqual([["down"], ["up"], 0]);
});

test("a client that missed more than the server keeps is told of the gap, and then gets the newest", async () => {
  const { network, conversation, listener, comeBack } = await startRig({
    server: { limits: { maxUnsentBytes: 50_000 } },
  });
  const seen = [];
  listener.on("gap", ({ direction }) => seen.push(direction));
  listener.on("message", ({ n }) => seen.push(n));
  network.cut({ stayDown: true });
  await pass(1);
  for (const n of upTo(100)) await conversation.send({ n, padding: "x".repeat(1000) });
  expect(await comeBack()).toMatchObject({ resumed: true });
  expect(seen.length).toBeGreaterThan(5);
  expect(seen).toEqual(["incoming", ...upTo(100).slice(1 - seen.length)]);
});

test("the server's application is told how many messages it missed", async () => {
  const { network, conversation, listener } = await startRig();
  const [gaps, arrived] = [record(conversation, "messageGap"), record(conversation, "message")];
  void network.dropNext("toServer", "Message");
  await Promise.all([listener.send(1), listener.send(2)]);
  await pass(1);
  expect([gaps, arrived]).toMatchObject([[{ missed: 1 }], [{ data: 2 }]]);
});

test("when the window runs out, the client is told of a gap each way and nothing stale is delivered", async () => {
  const { network, conversation, listener, comeBack } = await startRig();
  const [gaps, down, up] = [record(listener, "gap"), record(listener, "message"), record(conversation, "message")];
  network.cut({ stayDown: true });
  await pass(1);
  await Promise.all([conversation.send("old"), listener.send("old")]);
  await pass(WINDOW_MS);
  await comeBack();
  await Promise.all([conversation.send("new"), listener.send("new")]);
  await pass(1);
  expect(gaps).toEqual([{ direction: "incoming" }, { direction: "outgoing" }]);
  expect([down, up.map(({ data }) => data)]).toEqual([["new"], ["new"]]);
});

test("a last result and message from an outage arrive, though their listener has closed since", async () => {
  const { network, conversation, listener, comeBack, server, start } = await startRig();
  const arrived = record(conversation, "message");
  const { outcome, run } = await start();
  network.cut({ stayDown: true });
  run.finish("done");
  await pass(1);
  await listener.send("goodbye");
  await listener.close();
  await comeBack();
  await pass(50);
  expect([arrived.map(({ data }) => data), server.stats().listeners]).toEqual([["goodbye"], 0]);
  expect((await outcome).output).toBe("done");
});
