import { once } from "node:events";
import { describe, expect, test } from "vitest";
import WebSocket from "ws";
import { CODECS, startServer } from "../support/pair.js";
import { RawClient, rawTool } from "../support/raw-client.js";

const chunk = (offset: number, total: number, data: Uint8Array, reply?: object) => ({
  ...{ type: "Chunk", offset, total, reply },
  data: { $bytes: Buffer.from(data).toString("base64") },
});

async function start(codec = "json", options?: object) {
  const started = await startServer(options);
  const client = started.own(await RawClient.greet(started.url, {}, { codec }));
  await client.listen("c1", [rawTool("work")]);
  /** The outcome of a call that `answer` replies to. */
  const exchange = async (answer: (forward: any) => void) => {
    const outcome = started.call("work");
    answer(await client.next("ToolCallForward"));
    return outcome;
  };
  return { ...started, client, exchange };
}

describe.each(CODECS)("over %s", (codec) => {
  test("unknown frames and fields are ignored, and null means absent", async () => {
    const { client, exchange } = await start(codec);
    client.send({ type: "FromTheFuture" }, { type: "constructor" }, { type: "Welcome" });
    const extras = { listenerId: null, ticket: null, content: null, isError: null, error: null, mood: "good" };
    expect(await exchange((forward) => client.reply(forward, null, extras))).toMatchObject({ ok: true, output: null });
    expect(await client.sync()).toEqual([]);
  });

  test.each([
    { content: [{ type: "video" }] },
    { isError: "yes" },
    { error: { ran: "perhaps" } },
    { callId: 7 },
    { conversationId: undefined },
    { ticket: undefined, content: 7 },
  ])("a reply with %j fails its call alone", async (fields) => {
    const { client, exchange } = await start(codec);
    const { error } = await exchange((forward) => client.reply(forward, 1, fields));
    expect(error).toMatchObject({ code: "invalid_result", ran: "yes" });
    expect(await client.sync()).toMatchObject([{ type: "Error", code: "invalid_frame" }]);
    expect((await exchange((forward) => client.reply(forward, 2))).output).toBe(2);
  });

  test("a client can report only the codes that are an executor's to say", async () => {
    const { client, exchange } = await start(codec);
    for (const [fields, error] of [
      [{ isError: true }, { code: "tool_error", ran: "yes", message: "Broken." }],
      [{ error: { code: "no_listener", ran: "no" } }, { code: "tool_error", ran: "yes" }],
      [{ error: { code: "toString" } }, { code: "tool_error", ran: "yes" }],
      [{ error: { code: "cancelled" } }, { code: "cancelled", ran: "maybe" }],
      [{ error: { code: "timeout", ran: "no", message: null } }, { code: "timeout", ran: "no" }],
    ]) {
      expect((await exchange((forward) => client.reply(forward, "Broken.", fields))).error).toMatchObject(error);
    }
  });

  test("any other invalid frame is refused, and a bad tool spares its neighbours", async () => {
    const { client } = await start(codec);
    client.send({ type: "Listen", conversationId: "", requestId: 3 }, { type: "Hello" });
    expect(await client.sync()).toMatchObject([
      { code: "invalid_frame", requestId: 3, message: expect.stringContaining("conversationId") },
      { code: "invalid_frame" },
    ]);
    const tools = [7, { name: "bare" }, rawTool("odd", { effect: "none" }), rawTool("good"), rawTool("good")];
    const { refused } = await client.listen("c1", tools);
    expect(refused.map(({ name }: any) => name)).toEqual(["", "bare", "odd", "good"]);
  });

  test.each([
    ["broken", { json: '{"type":', msgpack: Buffer.from([0x81, 0xa4]) }],
    ["not a frame", { json: "7", msgpack: Buffer.from([7]) }],
    ["of the other codec", { json: Buffer.from("{}"), msgpack: "{}" }],
  ])("a message that is %s closes its socket, with a reason, and no other", async (_, message) => {
    const { client, exchange, url, own } = await start(codec);
    const bad = own(await RawClient.greet(url, {}, { codec }));
    bad.socket.send(message[codec]);
    expect(await bad.closed).toEqual({ code: 4400, reason: expect.stringMatching(/\w+ \w+/) });
    expect((await exchange((forward) => client.reply(forward, 1))).ok).toBe(true);
  });
});

test("Hello must come first, and need not be waited for", async () => {
  const { url, own } = await startServer();
  const [rude, eager] = [own(await RawClient.open(url)), own(await RawClient.open(url))];
  rude.send({ type: "Listen", conversationId: "c1" });
  expect(await rude.closed).toEqual({ code: 4400, reason: "The first frame must be Hello" });
  eager.send({ type: "Hello", features: ["tickets", "telepathy"] }, { type: "Listen", conversationId: "c1" });
  expect(await eager.sync()).toMatchObject([{ type: "Welcome", features: ["tickets"] }, { type: "Listening" }]);
});

test("no subprotocol means JSON, and an unknown one is refused", async () => {
  const { url, own } = await startServer();
  const plain = own(new RawClient(new WebSocket(url)));
  await once(plain.socket, "open");
  plain.send({ type: "Hello" });
  await plain.next("Welcome");
  await expect(RawClient.open(url, { codec: "xml" })).rejects.toThrow("400");
});

describe("chunks", () => {
  const addressOf = ({ conversationId, callId, ticket }: any) => ({ conversationId, callId, ticket });

  test("are joined around other frames, and offset 0 starts afresh", async () => {
    const { client, exchange } = await start();
    const output = "é".repeat(1000);
    const outcome = await exchange((forward) => {
      const whole = Buffer.from(JSON.stringify({ type: "ReplyToTool", ...addressOf(forward), output }));
      client.send(chunk(0, 5000, new Uint8Array(1024)), chunk(0, whole.length, whole.subarray(0, 1025)));
      client.send({ type: "Pong" }, chunk(1025, whole.length, whole.subarray(1025)));
    });
    expect(outcome.output).toBe(output);
  });

  test.each([
    ["too_large", 2 ** 30],
    ["invalid_result", 1024],
  ])("that name their call fail only that, as %s", async (code, total) => {
    const { client, exchange } = await start();
    const { error } = await exchange((forward) =>
      client.send(chunk(0, total, new Uint8Array(1024), addressOf(forward))),
    );
    expect([error.code, await client.sync()]).toMatchObject([code, [{ type: "Error" }]]);
  });

  test.each([
    [4400, "out of order", chunk(1024, 2048, new Uint8Array(1024))],
    [4400, "under 1 KiB", chunk(0, 2048, new Uint8Array(1023))],
    [1009, "maxValueBytes", chunk(0, 2 ** 30, new Uint8Array(1024))],
  ])("close the socket with %i: %s", async (code, reason, frame) => {
    const { client } = await start();
    client.send(frame);
    expect(await client.closed).toEqual({ code, reason: expect.stringContaining(reason) });
  });
});
