import { expect, test } from "vitest";
import { startServer } from "../support/pair.js";
import { RawClient, rawTool } from "../support/raw-client.js";

/** A client that keeps to no limit, with one call to answer. */
async function startRaw(limits: object = {}, codec = "msgpack") {
  const started = await startServer({ limits });
  const raw = started.own(await RawClient.greet(started.url, { features: ["chunks"] }, { codec }));
  await raw.listen("c1", [rawTool("t")]);
  const outcome = started.call("t");
  return { raw, outcome, forward: await raw.next("ToolCallForward") };
}

const chunk = (offset: number, total: number, length = 1024) => ({
  type: "Chunk",
  offset,
  total,
  data: new Uint8Array(length),
});

test("a message over maxMessageBytes closes the socket before it has all come", async () => {
  const { raw, outcome } = await startRaw({ maxMessageBytes: 16_384 });
  raw.socket.send(Buffer.alloc(16_385), { fin: false });
  expect(await raw.closed).toEqual({ code: 1009, reason: "A message is over the limit (maxMessageBytes = 16384)" });
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
});

test.each([
  ["maxValueBytes = 1000", "x".repeat(1001), "too_large"],
  ["maxValueItems = 200", Array(201).fill(null), "too_large"],
  ["maxDepth = 128", JSON.parse(`${"[".repeat(129)}${"]".repeat(129)}`), "invalid_result"],
])("the server enforces %s itself, and fails only that call", async (limit, output, code) => {
  const { raw, outcome, forward } = await startRaw({ maxValueBytes: 1000, maxValueItems: 200 }, "json");
  raw.reply(forward, output);
  expect((await outcome).error).toMatchObject({ code, ran: "yes", message: expect.stringContaining(limit) });
  expect(await raw.sync()).toEqual([]);
});

test("a result that declares too great a length fails at its first chunk, and the connection stays", async () => {
  const { raw, outcome, forward } = await startRaw();
  raw.send({ ...chunk(0, 2 ** 40), reply: forward }, chunk(1024, 2 ** 40));
  const message = expect.stringContaining("maxValueBytes = 33554432");
  expect((await outcome).error).toMatchObject({ code: "too_large", message });
  expect(await raw.sync()).toMatchObject([{ type: "Error", code: "too_large" }]);
});

test.each([
  ["any other frame that declares too great a length", [chunk(0, 2 ** 40)], 1009, "maxValueBytes = 33554432"],
  ["a chunk out of order", [chunk(0, 4096), chunk(2048, 4096)], 4400, "out of order"],
  ["a chunk beyond its total", [chunk(0, 10)], 4400, "out of order"],
  ["a tiny chunk", [chunk(0, 4096, 1)], 4400, "under 1 KiB"],
  ["too many frames in a message", Array(16_385).fill({ type: "Pong" }), 1009, "16384 frames"],
])("%s closes the socket", async (_, frames, code, reason) => {
  const { raw } = await startRaw();
  raw.send(...frames);
  expect(await raw.closed).toEqual({ code, reason: expect.stringContaining(reason) });
});

test.each(["ddffffffff", "dfffffffff", "dbffffffff", "c6ffffffff", "c9ffffffff01"])(
  "the msgpack header %s, which declares 4 GiB, closes the socket",
  async (header) => {
    const { raw } = await startRaw();
    raw.socket.send(Buffer.from(header, "hex"));
    expect([1009, 4400]).toContain((await raw.closed).code);
  },
);

test.each([
  ["json", "[".repeat(100_000) + "]".repeat(100_000)],
  ["msgpack", Buffer.alloc(100_001, 0x91).fill(1, 100_000)],
])("a %s message nested 100,000 deep closes the socket", async (codec, message) => {
  const { raw } = await startRaw({}, codec);
  raw.socket.send(message);
  expect(await raw.closed).toEqual({ code: 1009, reason: expect.stringContaining("maxDepth = 128") });
});
