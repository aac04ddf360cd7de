import fc from "fast-check";
import { pino } from "pino";
import { defineTool } from "toolferry/client";
import { codecs } from "toolferry/protocol";
import { describe, expect, test } from "vitest";
import { collect, heldTool } from "../support/held-tool.js";
import { CODECS, startPair } from "../support/pair.js";
import { RawClient, rawTool } from "../support/raw-client.js";

const RUNS = { seed: 3, numRuns: 80 };
const BAD_MESSAGE = [1007, 1009, 4400];

/** One valid frame of each type that leaves the socket open, aimed at the stranger's own call. */
const validFrames = (ticket: string) => {
  const call = { conversationId: "c1", callId: "own", ticket };
  return [
    { type: "Hello", token: "t", features: ["resume"], resume: { clientId: "a", secret: "b" }, replaces: "a" },
    { type: "Listen", conversationId: "c1", listenerId: 1, tools: [rawTool("echo")], name: "n", watch: true },
    { type: "Unlisten", conversationId: "c1" },
    { type: "ReplyToTool", ...call, output: { a: [1, new Uint8Array(3)] } },
    { type: "ReplyToTool", ...call, content: [{ type: "text", text: "x" }], isError: true, error: { code: "denied" } },
    { type: "ReplyToTool", conversationId: "c1", callId: "held", output: "forged" },
    { type: "ToolProgress", ...call, update: { stdout: "x" }, partial: true },
    { type: "Message", conversationId: "c1", seq: 1, data: "x" },
    { type: "Ack", tickets: [ticket], messages: 1 },
    { type: "Reconcile", listeners: [{ conversationId: "c1" }], open: [call], messages: 0 },
    { type: "Refresh", requestId: 1, token: "t" },
    { type: "Chunk", offset: 0, total: 2, data: new Uint8Array([0x5b, 0x5d]), reply: call },
    { type: "Ping", id: 1 },
  ];
};

const edge = fc.constantFrom(null, "", "__proto__", "constructor", -1, 0.5, 2 ** 53, "x".repeat(600), [], [null], {});
const pick = fc.nat(1000);

const MESSAGES = {
  "random bytes": fc.uint8Array({ maxLength: 64 }).map((bytes) => () => bytes),
  "frames with changed bytes": fc
    .tuple(pick, fc.array(fc.tuple(pick, fc.nat(255)), { minLength: 1, maxLength: 3 }))
    .map(([which, changes]) => (frames, codec) => {
      const bytes = Buffer.from(codec.encode([frames[which % frames.length]]));
      for (const [at, byte] of changes) bytes[at % bytes.length] = codec.binary ? byte : byte & 127;
      return bytes;
    }),
  "frames with changed fields": fc
    .array(fc.tuple(pick, pick, fc.oneof(edge, fc.jsonValue({ maxDepth: 2 }))), { minLength: 1, maxLength: 8 })
    .map((changes) => (frames, codec) => {
      const changed = changes.map(([which, field, value]) => {
        const frame = frames[which % frames.length];
        const keys = Object.keys(frame).slice(1);
        return { ...frame, [keys[field % keys.length]]: value };
      });
      return codec.encode(changed);
    }),
};

/** Resolves once the server has dealt with all that was sent: with nothing, or with the close code. */
function settled(raw: RawClient) {
  const pong = new Promise((resolve) => raw.socket.once("pong", () => resolve(undefined)));
  raw.socket.ping();
  return Promise.race([pong, raw.closed.then(({ code }) => code)]);
}

describe.each(CODECS)("%s", (codec) => {
  test.each(Object.entries(MESSAGES))("%s from a stranger harm nobody else", async (_, messages) => {
    const errors: string[] = [];
    const logger = pino({ level: "error" }, { write: (line) => errors.push(line) });
    const held = heldTool("held");
    const tools = [held.tool, defineTool({ name: "echo", run: (args) => args })];
    const server = { logger, resumeWindowMs: 1 };
    const { url, own, call, client, conversation } = await startPair({ codec, tools, server });
    const states = collect(client, "state");
    const bystander = conversation.dispatch({ id: "held", name: "held" });

    const property = fc.asyncProperty(messages, async (make) => {
      const raw = own(await RawClient.open(url, { codec }));
      raw.send(
        { type: "Hello", features: ["resume"] },
        { type: "Listen", conversationId: "c1", tools: [rawTool("t")] },
      );
      const { id } = await raw.next("Listening");
      const controller = new AbortController();
      const outcome = conversation.dispatch({ id: "own", name: "t" }, { listener: id, signal: controller.signal });
      const { ticket } = await raw.next("ToolCallForward");
      raw.socket.send(make(validFrames(ticket), codecs[codec]), { binary: codecs[codec].binary });
      expect([undefined, ...BAD_MESSAGE]).toContain(await settled(raw));
      controller.abort();
      await Promise.all([outcome, raw.close()]);
      expect((await call("echo", { ticket })).output).toEqual({ ticket });
      expect(errors).toEqual([]);
    });
    await fc.assert(property, RUNS);

    (await held.started()).finish("undisturbed");
    expect([(await bystander).output, states]).toEqual(["undisturbed", []]);
  });
});
