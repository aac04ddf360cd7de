import { expect, test } from "vitest";
import { pass, record, startRig } from "./rig.js";

const server = { resumeWindowMs: 0 };

test("a cut fails the calls at once and aborts their handlers, and the client listens again", async () => {
  const { network, start, call, comeBack, runs, listener } = await startRig({ server });
  const { outcome, run } = await start();
  const { id } = listener;
  network.cut({ stayDown: true });
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  expect(run.signal.aborted).toBe(true);
  expect((await call()).error).toMatchObject({ code: "no_listener", ran: "no" });

  expect(await comeBack()).toEqual({ state: "connected", resumed: false });
  expect(listener.id).not.toBe(id);
  const again = await start();
  again.run.finish("done");
  expect([(await again.outcome).output, runs.length]).toEqual(["done", 2]);
});

test("a message cannot be sent during an outage, and the application hears of what it may have missed", async () => {
  const { network, listener } = await startRig({ server });
  const gaps = record(listener, "gap");
  network.cut({ stayDown: true });
  await pass(1);
  await expect(listener.send("hello")).rejects.toMatchObject({ code: "disconnected" });
  expect(gaps).toEqual([{ direction: "incoming" }]);
});

test("a message that was on its way to the server is not lost in silence", async () => {
  const { network, listener, conversation } = await startRig({ server });
  const [gaps, arrived] = [record(listener, "gap"), record(conversation, "message")];
  network.delay(100);
  await listener.send("hello");
  await pass(1);
  network.cut();
  await pass(5000);
  expect(arrived).toEqual([]);
  expect(gaps).toContainEqual({ direction: "outgoing" });
});

test("the server does not keep a resume window open for a client that will not reconnect", async () => {
  const { network, start, client, server } = await startRig({ client: { reconnect: false } });
  const { outcome } = await start();
  network.cut();
  await pass(1);
  expect([client.state, server.stats().listeners]).toEqual(["closed", 0]);
  expect((await outcome).error.code).toBe("disconnected");
});

test("a goodbye does not open the resume window", async () => {
  const { start, client, server } = await startRig();
  const { outcome, run } = await start();
  await client.close();
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  expect([run.signal.aborted, server.stats().listeners]).toEqual([true, 0]);
});
