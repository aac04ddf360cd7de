import { once } from "node:events";
import { connect as connectTcp } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { startServer, until } from "../support/pair.js";
import { RawClient } from "../support/raw-client.js";

const TOO_LONG = { code: 1009, reason: "What came before Hello is over the limit (maxHelloBytes = 8192)" };

function fakeTimeouts() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
}

test("a socket has 10 s to say Hello, and other traffic does not extend that", async () => {
  const { url, own } = await startServer();
  fakeTimeouts();
  const [silent, greeted] = [own(await RawClient.open(url)), own(await RawClient.greet(url))];
  vi.advanceTimersByTime(9999);
  await silent.sync();
  vi.advanceTimersByTime(1);
  expect(await silent.closed).toEqual({ code: 4408, reason: expect.stringContaining("helloTimeoutMs = 10000") });
  expect(await greeted.sync()).toEqual([]);
});

test("an authenticate that hangs is held to the same time, and named as the cause", async () => {
  const authenticate = vi.fn(() => new Promise(() => {}));
  const { url, own } = await startServer({ authenticate });
  fakeTimeouts();
  const raw = own(await RawClient.open(url));
  raw.send({ type: "Hello" });
  await until(() => expect(authenticate).toHaveBeenCalled());
  vi.advanceTimersByTime(10_000);
  expect((await raw.closed).reason).toMatch(/check of the credentials.*helloTimeoutMs = 10000/);
});

test("so is a TCP connection that never asks for an upgrade", async () => {
  const { port } = await startServer({ limits: { helloTimeoutMs: 50 } });
  const socket = connectTcp(port, "127.0.0.1").resume();
  expect(await once(socket, "close")).toEqual([false]);
});

test("a Hello of 8 KiB is taken, and one byte more is not", async () => {
  const { url, own } = await startServer();
  const token = "x".repeat(8192 - JSON.stringify({ type: "Hello", token: "" }).length);
  own(await RawClient.greet(url, { token }));
  const raw = own(await RawClient.open(url));
  raw.send({ type: "Hello", token: `${token}x` });
  expect(await raw.closed).toEqual(TOO_LONG);
});

test.each([
  ["a message that is never finished", (raw) => raw.socket.send("x".repeat(9000), { fin: false })],
  ["many small frames", (raw) => Array.from({ length: 500 }, () => raw.send({ type: "Unknown" }))],
  ["pings", (raw) => Array.from({ length: 100 }, () => raw.socket.ping("x".repeat(100)))],
])("before Hello, %s count too", async (_, send) => {
  const { url, own } = await startServer();
  const raw = own(await RawClient.open(url));
  send(raw);
  expect(await raw.closed).toEqual(TOO_LONG);
});

test("a large frame may follow Hello without waiting for Welcome, but none may come before it", async () => {
  const { url, own } = await startServer();
  const [eager, rude] = [own(await RawClient.open(url)), own(await RawClient.open(url))];
  eager.send({ type: "Hello" });
  await eager.listen("c1", [{ name: "t", description: "x".repeat(200_000), inputSchema: { type: "object" } }]);
  rude.send({ type: "Listen", conversationId: "c1" });
  expect(await rude.closed).toEqual({ code: 4400, reason: "The first frame must be Hello" });
});
