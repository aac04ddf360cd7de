import { describe, expect, test } from "vitest";
import { CODECS } from "../support/pair.js";
import { heldTool, pass, record, startRig, WINDOW_MS } from "./rig.js";

describe.each(CODECS)("in %s, a resume repairs a lost", (codec) => {
  test.each([
    ["toClient", "ToolCallForward"],
    ["toServer", "ReplyToTool"],
    ["toClient", "Ack"],
  ])("%s %s", async (direction, type) => {
    const { network, start, runs, client, comeBack, server } = await startRig({ client: { codec } });
    const surprises = [record(server, "lateReply"), record(client, "error")];
    const lost = network.dropNext(direction, type);
    const { outcome, run } = await start();
    run?.finish("done");
    await pass(50);
    await lost;
    expect(client.stats().openCalls).toBe(type === "ToolCallForward" ? 0 : 1);

    network.cut();
    expect(await comeBack()).toMatchObject({ resumed: true });
    runs[0].finish("done");
    expect(await outcome).toMatchObject({ ok: true, output: "done" });
    await pass(50);
    expect([runs.length, client.stats().openCalls, surprises.flat()]).toEqual([1, 0, []]);
  });
});

test("a lost cancellation is repaired", async () => {
  const { network, start, client, comeBack } = await startRig();
  const controller = new AbortController();
  const { outcome, run } = await start({}, { signal: controller.signal });
  const lost = network.dropNext("toClient", "ToolCallCancel");
  controller.abort();
  await lost;
  expect([(await outcome).error.ran, run.signal.aborted]).toEqual(["maybe", false]);
  network.cut();
  await comeBack();
  await pass(50);
  expect([run.signal.aborted, client.stats().openCalls]).toEqual([true, 0]);
});

test.each([
  ["toServer", "Hello"],
  ["toClient", "Welcome"],
  ["toServer", "Reconcile"],
])("a resume that loses its %s %s is made again", async (direction, type) => {
  const { network, start, call, runs, comeBack } = await startRig();
  const { outcome, run } = await start();
  const lost = network.dropNext(direction, type);
  network.cut();
  const waiting = call();
  await pass(200);
  await lost;
  network.cut();
  expect(await comeBack()).toMatchObject({ resumed: true });
  run.finish(1);
  runs[1].finish(2);
  expect([(await outcome).output, (await waiting).output, runs.length]).toEqual([1, 2, 2]);
});

test.each([
  ["toServer", "Listen"],
  ["toClient", "Listening"],
])("a listen that loses its %s %s makes one listener", async (direction, type) => {
  const { network, client, server, comeBack } = await startRig();
  const lost = network.dropNext(direction, type);
  const listening = client.listen("other", { tools: [heldTool("more").tool] });
  await lost;
  network.cut();
  await comeBack();
  expect(await server.conversation("other").listeners()).toMatchObject([{ id: (await listening).id, tools: ["more"] }]);
});

test("a listener that closed during an outage leaves on the resume", async () => {
  const { network, start, listener, comeBack, client, server } = await startRig();
  const { outcome, run } = await start();
  network.cut({ stayDown: true });
  await pass(1);
  await listener.close();
  expect(run.signal.aborted).toBe(true);
  await comeBack();
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  await pass(50);
  expect([server.stats().listeners, client.stats().openCalls]).toEqual([0, 0]);
});

test.each([50, 150, 250, 350, 450, 550])(
  "a handler that finishes %i ms into a slow resume reports once",
  async (ms) => {
    const { network, start, runs, server, client } = await startRig();
    const late = record(server, "lateReply");
    const { outcome, run } = await start();
    network.delay(100);
    network.cut();
    await pass(ms);
    run.finish("first");
    await pass(1000);
    network.delay(0);
    const second = await start();
    second.run.finish("second");
    await pass(50);
    expect([(await outcome).output, (await second.outcome).output]).toEqual(["first", "second"]);
    expect([runs.length, late, client.stats().openCalls]).toEqual([2, [], 0]);
  },
);

test("calls made during an outage wait and start in order, but for one that was cancelled meanwhile", async () => {
  const { network, call, runs, comeBack } = await startRig();
  network.cut({ stayDown: true });
  await pass(1);
  const controller = new AbortController();
  const outcomes = [1, 2, 3].map((n) => call("write", { n }, n === 2 ? { signal: controller.signal } : {}));
  await pass(1000);
  controller.abort();
  expect((await outcomes[1]).error).toMatchObject({ code: "cancelled", ran: "no" });
  await comeBack();
  expect(runs.map(({ args }) => args.n)).toEqual([1, 3]);
});

test("a call's timeout runs through an outage, and its result then comes as a late reply", async () => {
  const { network, start, comeBack, server } = await startRig();
  const late = record(server, "lateReply");
  const { outcome, run } = await start({}, { timeoutMs: 1000 });
  network.cut({ stayDown: true });
  run.finish("done");
  await pass(1000);
  expect((await outcome).error).toMatchObject({ code: "timeout", ran: "maybe" });
  await comeBack();
  expect(late).toMatchObject([{ outcome: { ok: true, output: "done" } }]);
});

test("when the window runs out both ends let go, and the client starts afresh", async () => {
  const { network, start, call, comeBack, client, runs } = await startRig();
  const { outcome, run } = await start();
  network.cut({ stayDown: true });
  await pass(WINDOW_MS - 1);
  const unsent = call();
  expect(run.signal.aborted).toBe(false);
  await pass(2);
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  expect((await unsent).error).toMatchObject({ code: "disconnected", ran: "no" });
  expect([run.signal.aborted, client.stats().openCalls]).toEqual([true, 0]);
  expect(await comeBack()).toMatchObject({ resumed: false });
  expect(runs).toHaveLength(1);
});

test("a welcome that arrives after the client's own window has closed does not run a call again", async () => {
  const { network, start, runs, comeBack } = await startRig({ server: { resumeWindowMs: 1000 } });
  const { outcome } = await start();
  network.delay(2000, "toClient");
  network.cut();
  await pass(500);
  network.delay(0);
  expect(await comeBack()).toMatchObject({ resumed: false });
  expect([(await outcome).error.ran, runs.length]).toEqual(["maybe", 1]);
});
