// The rules for pieces, as a client in another language meets them, and compression.
import { deflateSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { inflate } from "../../base/wire/deflate.js";
import { checksum } from "../../base/wire/pieces.js";
import { startServer, until } from "../support/pair.js";
import { RawClient, rawTool } from "../support/raw-client.js";
import { LARGE, SOURCE_TEXT, startSlowPair } from "./slow-pair.js";

const KiB = 1024;
const zeros = (length: number) => new Uint8Array(length);

async function startRaw(options: object = {}, features = ["pieces", "deflate", "resume"]) {
  const started = await startServer({ resumeWindowMs: 60_000, ...options });
  const greet = async (hello?: object) =>
    started.own(await RawClient.greet(started.url, { features, ...hello }, { codec: "msgpack" }));
  const raw = await greet();
  await raw.listen("c1", [rawTool("work")]);
  const resume = async () => {
    await raw.close();
    return greet({ resume: { clientId: raw.welcome.clientId, secret: raw.welcome.resume.secret } });
  };
  return { ...started, raw, resume };
}

const piece = (fields: object) => ({
  type: "Piece",
  id: "a",
  offset: 0,
  total: 100 * KiB,
  data: zeros(KiB),
  ...fields,
});

test("source text crosses a slow link in at most a tenth more bytes than deflate makes of it", async () => {
  const { call, link } = await startSlowPair();
  const before = { ...link.bytes };
  expect((await call("echo", { data: SOURCE_TEXT })).output === SOURCE_TEXT).toBe(true);
  const sent = Math.max(link.bytes.up - before.up, link.bytes.down - before.down);
  expect(sent).toBeLessThan(1.1 * deflateSync(SOURCE_TEXT).length);
});

test("a client without the deflate feature gets plain pieces, and no more than a window until it acknowledges", async () => {
  const { raw, call } = await startRaw({}, ["pieces"]);
  void call("work", { data: SOURCE_TEXT });
  await until(() => expect(raw.inbox).toHaveLength(4));
  raw.send({ type: "PieceAck", pieces: 1 });
  await until(() => expect(raw.inbox.length).toBeGreaterThan(4));
  expect(raw.inbox.filter(({ type, inflated }) => type !== "Piece" || inflated !== undefined)).toEqual([]);
  expect(raw.inbox.reduce((bytes, { data }) => bytes + data.length, 0)).toBeLessThan(100 * KiB);
});

test.each([
  ["a first piece that is not at 0", [{ offset: KiB }], 4400],
  ["a hole", [{}, { offset: 2 * KiB }], 4400],
  ["more than the total", [{ total: 10 }], 4400],
  ["a tiny piece that is not the last", [{ data: zeros(10) }], 4400],
  ["a plain piece inside a block", [{ inflated: 9 * KiB, more: true }, {}], 4400],
  ["a block that is not zlib", [{ inflated: 2 * KiB }], 4400],
  ["a block that is shorter than it says", [{ inflated: 2 * KiB, data: deflateSync(zeros(KiB)) }], 4400],
  ["a block that is far longer than it says", [{ inflated: 90 * KiB, data: deflateSync(zeros(2 ** 26)) }], 4400],
  ["a block of over 256 KiB", [{ total: 999 * KiB, inflated: 257 * KiB, data: deflateSync(zeros(257 * KiB)) }], 4400],
  ["nine unfinished frames", [..."abcdefghi"].map((id) => ({ id })), 1009],
  ["unfinished frames that are too long together", [{ total: 36 * KiB * KiB }, { id: "b" }], 1009],
  ["a total that no value can have", [{ total: 2 ** 30 }], 1009],
])("%s closes the socket", async (_, pieces, code) => {
  const { raw } = await startRaw();
  for (const fields of pieces) raw.send(piece(fields));
  expect((await raw.closed).code).toBe(code);
});

test("a piece that shares its message closes the socket", async () => {
  const { raw } = await startRaw();
  raw.send(piece({}), { type: "Ping" });
  expect((await raw.closed).code).toBe(4400);
});

test("a reply that unpacks past the size limit fails its call there, and the connection stays", async () => {
  const { raw, call } = await startRaw({ limits: { maxValueBytes: 512 * KiB, maxMessageBytes: 64 * KiB } });
  const outcome = call("work");
  const { conversationId, callId, ticket } = await raw.next("ToolCallForward");
  const block = { total: 3 * KiB * KiB, inflated: 256 * KiB, data: deflateSync(zeros(256 * KiB)) };
  const send = (n: number) =>
    raw.send(piece({ ...block, offset: n * 256 * KiB, reply: { conversationId, callId, ticket } }));
  for (let n = 0; n < 3; n++) send(n);
  expect((await outcome).error).toMatchObject({ code: "too_large", ran: "yes" });
  for (let n = 3; n < 12; n++) send(n);
  expect((await raw.sync()).filter(({ type }) => type === "PieceAck").at(-1).pieces).toBe(12);
});

test("a browser's streams unpack a block only as far as its stated size", async () => {
  const block = deflateSync(zeros(100 * KiB));
  expect((await inflate(block, 100 * KiB))?.length).toBe(100 * KiB);
  expect([await inflate(block, 100 * KiB - 1), await inflate(block.subarray(0, 50), 100 * KiB)]).toEqual([
    undefined,
    undefined,
  ]);
});

describe("after a resume", () => {
  test("the server says what it has kept, which leaves out dropped frames and half a block", async () => {
    const { raw, resume } = await startRaw();
    raw.send(piece({ data: new TextEncoder().encode("foobar".repeat(200)) }));
    raw.send(piece({ id: "dropped" }));
    raw.send(piece({ offset: 1200, inflated: 9 * KiB, more: true }));
    raw.send({ type: "PieceDrop", id: "dropped" });
    await raw.sync();
    const kept = { id: "a", offset: 1200, total: 100 * KiB, checksum: checksum(Buffer.from("foobar".repeat(200))) };
    expect((await resume()).welcome.resume.unfinished).toEqual([kept]);
    // FNV-1a's published value for this text.
    expect(checksum(Buffer.from("foobar"))).toBe(0xbf9cf968);
  });

  test.each([
    ["goes on if the client's checksum is right", 0, true],
    ["starts again if it is wrong", 1, false],
  ])("a forward %s", async (_, error, goesOn) => {
    const { raw, resume, call } = await startRaw({}, ["pieces", "resume"]);
    void call("work", { data: LARGE });
    const { id, total, data } = await raw.next("Piece");
    const back = await resume();
    const unfinished = [{ id, total, offset: data.length, checksum: checksum(data) + error }];
    back.send({ type: "Reconcile", listeners: [{ conversationId: "c1" }], open: [], messages: 0, unfinished });
    expect(await back.next("Piece")).toMatchObject({ id, offset: goesOn ? data.length : 0 });
  });

  test("the server lets the client drop what it does not send again", async () => {
    const { resume } = await startRaw({ heartbeatMs: 200 });
    const back = await resume();
    const unfinished = [{ id: "cancelled.1", total: 9 * KiB, offset: KiB, checksum: 1 }];
    back.send({ type: "Reconcile", listeners: [{ conversationId: "c1" }], open: [], messages: 0, unfinished });
    expect((await back.next("PieceDrop")).id).toBe("cancelled.1");
  });
});
