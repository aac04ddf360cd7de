import { randomBytes } from "node:crypto";
import { content, defineTool } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { answering, collect } from "../support/held-tool.js";
import { CODECS, startPair, until } from "../support/pair.js";

const MiB = 1024 * 1024;
const echo = defineTool({ name: "echo", run: ({ value }) => value });
const nested = (depth: number): unknown => (depth === 0 ? 1 : [nested(depth - 1)]);

describe.each(CODECS)("%s", (codec) => {
  /** A pair in which `give(value)` has a tool return that value. */
  async function start(limits = {}) {
    let result: unknown;
    const tools = [echo, defineTool({ name: "give", run: () => result })];
    const pair = await startPair({ codec, tools, server: { limits } });
    const give = (value: unknown) => {
      result = value;
      return pair.call("give");
    };
    return { ...pair, give, states: collect(pair.client, "state") };
  }

  test.each([
    [
      "text",
      (bytes: number) =>
        `é${randomBytes(bytes)
          .toString("base64", 0, bytes * 0.8)
          .slice(0, bytes - 2)}`,
    ],
    ["bytes", (bytes: number) => randomBytes(bytes)],
  ])("32 MiB of %s arrive whole; one byte more is too_large, and the connection stays", async (_, make) => {
    const { give, states } = await start();
    const value = make(32 * MiB);
    expect(Buffer.byteLength(value)).toBe(32 * MiB);
    expect(Buffer.from((await give(value)).output).equals(Buffer.from(value))).toBe(true);
    const longer = typeof value === "string" ? `${value}x` : Buffer.alloc(32 * MiB + 1);
    const message = expect.stringContaining("maxValueBytes = 33554432");
    expect((await give(longer)).error).toMatchObject({ code: "too_large", ran: "yes", message });
    expect([(await give("next")).output, states]).toEqual(["next", []]);
  });

  test("a 5 MB screenshot arrives whole with messages limited to 1 MB", async () => {
    const { give, states } = await start({ maxMessageBytes: 1_000_000 });
    const data = randomBytes(5_000_000);
    const outcome = await give(content({ type: "image", mimeType: "image/png", data }));
    expect([data.equals(outcome.content[0].data), states]).toEqual([true, []]);
  });

  test.each([
    ["control characters", "\0".repeat(99_000)],
    ["control characters in an object", { text: "\0".repeat(99_000) }],
    ["control characters beside a lone surrogate", `\ud800${"\0".repeat(99_000)}`],
    ["items of no size", Array.from({ length: 19_000 }, () => new Uint8Array())],
  ])("a value of %s is not refused for how it is encoded, in any direction", async (_, value) => {
    const limits = { maxValueBytes: 100_000, maxValueItems: 20_000, maxMessageBytes: 16_384 };
    const { call, client, listener, conversation, states } = await start(limits);
    const [seen, heard] = [
      collect(await client.listen("c1", { watch: true }), "call"),
      collect(conversation, "message"),
    ];
    expect((await call("echo", { value })).error).toBeUndefined();
    await listener.send(value);
    await until(() => expect([seen.at(-1)?.outcome?.ok, heard.length]).toEqual([true, 1]));
    expect(states).toEqual([]);
  });

  test.each([
    ["maxValueBytes = 1000", "x".repeat(1000), "x".repeat(1001), "too_large", "too_large", "too_large"],
    ["maxValueItems = 50", Array(50).fill(1), Array(51).fill(1), "too_large", "too_large", "too_large"],
    ["maxDepth = 8", nested(8), nested(9), "invalid_result", "invalid_arguments", "invalid_message"],
  ])("%s bounds results, arguments and messages", async (limit, most, value, asResult, asArguments, asMessage) => {
    const limits = { maxValueBytes: 1000, maxValueItems: 50, maxDepth: 8 };
    const { give, call, listener, conversation, states } = await start(limits);
    const message = expect.stringContaining(limit);
    expect((await give(value)).error).toMatchObject({ code: asResult, ran: "yes", message });
    expect((await call("echo", { value })).error).toMatchObject({ code: asArguments, ran: "no", message });
    for (const side of [listener, conversation]) {
      await expect(side.send(value)).rejects.toMatchObject({ code: asMessage, message });
    }
    expect([(await give(most)).output, states]).toEqual([most, []]);
  });

  test("many small results together stay under the least maxMessageBytes", async () => {
    const tools = [answering("small", "\0".repeat(300))];
    const { call } = await startPair({ codec, tools, server: { limits: { maxMessageBytes: 16_384 } } });
    const outcomes = await Promise.all(Array.from({ length: 200 }, () => call("small")));
    expect(outcomes.filter((outcome) => !outcome.ok)).toEqual([]);
  });
});
