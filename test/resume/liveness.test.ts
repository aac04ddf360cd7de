import { expect, test, vi } from "vitest";
import { pass, record, startRig } from "./rig.js";

const HOUR = 3_600_000;

test("a quiet socket stays open", async () => {
  const { client, server } = await startRig();
  const states = record(client, "state");
  await pass(HOUR);
  expect([states, server.stats().connections]).toEqual([[], 1]);
});

test.each([
  [undefined, 15_000],
  [1000, 1000],
])("with heartbeatMs %s, both ends find a half-open socket by the third beat", async (heartbeatMs, beat) => {
  const { network, client, server } = await startRig({ server: { heartbeatMs } });
  await pass(4 * beat + 1);
  network.cut({ silent: true, stayDown: true });
  await pass(2 * beat - 2);
  expect([client.state, server.stats().connections]).toEqual(["connected", 1]);
  await pass(beat + 2);
  expect([client.state, server.stats().connections]).toEqual(["reconnecting", 0]);
});

test("traffic is discarded and the wall clock jumps an hour: the client notices, reconnects and reconciles", async () => {
  const { network, client, start, call, runs } = await startRig();
  const states = record(client, "state");
  const { outcome, run } = await start();
  network.cut({ silent: true });
  vi.setSystemTime(Date.now() + HOUR);
  run.finish("first");
  const second = call();
  await pass(46_000);
  runs[1].finish("second");
  expect([(await outcome).output, (await second).output, runs.length]).toEqual(["first", "second", 2]);
  expect(states).toMatchObject([{ error: { code: "silent" } }, { state: "connected", resumed: true }]);
});

test.each([HOUR, -HOUR])("a wall clock that jumps by %i ms fails no call and no socket", async (jump) => {
  const { client, start } = await startRig();
  const states = record(client, "state");
  vi.setSystemTime(Date.now() + jump);
  const { outcome, run } = await start({}, { timeoutMs: 1000 });
  run.finish("done");
  await pass(60_000);
  expect([(await outcome).output, states]).toEqual(["done", []]);
});

test("a call that arrives after its deadline is not started, though its cancellation is lost", async () => {
  const { network, call, runs, server } = await startRig();
  const late = record(server, "lateReply");
  network.delay(2000, "toClient");
  void network.dropNext("toClient", "ToolCallCancel");
  const outcome = call("write", {}, { timeoutMs: 1000 });
  await pass(10_000);
  expect([(await outcome).error.code, runs]).toEqual(["timeout", []]);
  expect(late).toMatchObject([{ outcome: { error: { code: "timeout", ran: "no" } } }]);
});

test("of the calls that lay in a buffer, those still wanted start in order and the cancelled one does not", async () => {
  const { network, call, runs } = await startRig();
  network.delay(10_000, "toClient");
  const controller = new AbortController();
  for (const n of [1, 2, 3]) void call("write", { n }, n === 2 ? { signal: controller.signal } : {});
  await pass(3000);
  controller.abort();
  await pass(30_000);
  expect(runs.map(({ args }) => args.n)).toEqual([1, 3]);
});

test.each([
  [1, 1],
  [1500, 0],
])("of %i messages behind a call that lay in a buffer, no more than 1,000 wait for it", async (count, runsAtFirst) => {
  const { network, call, runs, conversation, listener } = await startRig();
  const seen = [];
  listener.on("message", (n) => seen.push([n, runs.length]));
  network.delay(10_000, "toClient");
  void call();
  for (let n = 0; n < count; n++) await conversation.send(n);
  await pass(30_000);
  expect(seen.map(([n]) => n)).toEqual(Array.from({ length: count }, (_, n) => n));
  expect([seen[0][1], seen.at(-1)[1]]).toEqual([runsAtFirst, 1]);
});

test("a call and a message that are held when the socket dies come again, once", async () => {
  const { network, call, runs, conversation, listener, comeBack } = await startRig();
  const messages = record(listener, "message");
  network.delay(10_000, "toClient");
  void call();
  await conversation.send("held");
  await pass(11_000);
  expect([runs, messages]).toEqual([[], []]);
  network.delay(0);
  network.cut();
  await comeBack();
  expect([runs.length, messages]).toEqual([1, ["held"]]);
});
