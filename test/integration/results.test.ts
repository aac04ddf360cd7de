import { content, ToolError } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { CODECS, startPair } from "../support/pair.js";
import { echo, toolOf } from "./sample-tools.js";

const png = Uint8Array.from([137, 80, 78, 71, 0, 255]);
const image = { type: "image", mimeType: "image/png", data: png } as const;
const circular: any = {};
circular.self = circular;
const raise = (thrown: unknown) => {
  throw thrown;
};

describe.each(CODECS)("over %s", (codec) => {
  /** Gives the outcome of any handler, over one connection. */
  async function start(server?: object) {
    let handler: () => unknown;
    const pair = await startPair({ codec, server, tools: [echo, toolOf("run", () => handler())] });
    const outcomeOf = (run: () => unknown) => {
      handler = run;
      return pair.call("run");
    };
    return { ...pair, outcomeOf };
  }

  test("text, data and bytes arrive as they were returned, with text for the model", async () => {
    const { outcomeOf } = await start();
    for (const [output, text] of [
      ["\ufeffhé\ud800", "\ufeffhé\ufffd"],
      ["", ""],
      [undefined, ""],
      [null, "null"],
      [false, "false"],
      [0, "0"],
      [[{ type: "text", text: "data" }], '[{"type":"text","text":"data"}]'],
      [png, "[6 bytes of binary data]"],
      [{ png }, '{"png":"[6 bytes of binary data]"}'],
    ]) {
      const outcome = await outcomeOf(() => output);
      expect([outcome.ok, outcome.output, outcome.text]).toEqual([true, output, text.toWellFormed()]);
      expect(outcome.content).toEqual([{ type: "text", text: text.toWellFormed() }]);
    }
  });

  test("content() gives the model blocks, and withOutput gives programs data", async () => {
    const { outcomeOf } = await start();
    const blocks = [{ type: "text", text: "Look:" }, image];
    const plain = await outcomeOf(() => content("Look:", image));
    expect([plain.content, plain.output, plain.text]).toEqual([blocks, blocks, "Look:"]);
    const base64 = { ...image, data: Buffer.from(png).toString("base64") };
    const both = await outcomeOf(() => content("Look:", base64).withOutput({ width: 1 }));
    expect([both.content, both.output]).toEqual([blocks, { width: 1 }]);
  });

  test("special keys are plain data both ways", async () => {
    const { call } = await start();
    const text = '{"__proto__":{"admin":true},"constructor":1,"toJSON":2,"then":3,"a":{"$bytes":"AQ=="}}';
    const outcome = await call("echo", text);
    expect([JSON.stringify(outcome.output), outcome.text, outcome.output.admin]).toEqual([text, text, undefined]);
  });

  test("values larger than a message arrive whole both ways", async () => {
    const { call } = await start({ limits: { maxMessageBytes: 16_384 } });
    const args = { text: "é\n".repeat(40_000), bytes: Uint8Array.from({ length: 50_000 }, (_, i) => i) };
    const { output } = await call("echo", args);
    expect([output.text === args.text, Buffer.compare(output.bytes, args.bytes)]).toEqual([true, 0]);
  });

  test("a result that cannot be sent fails its call alone", async () => {
    const { outcomeOf, call, client } = await start({ limits: { maxValueBytes: 10_000 } });
    for (const [output, code, cause] of [
      [1n, "invalid_result", "bigint"],
      [{ a: [Number.NaN] }, "invalid_result", "at a.0"],
      [new Map(), "invalid_result", "Map"],
      [circular, "invalid_result", "circular"],
      [{ nested: content("a") }, "invalid_result", "function"],
      [{ toJSON: () => raise(new Error("no form")) }, "invalid_result", "no form"],
      ["é".repeat(5001), "too_large", "maxValueBytes = 10000"],
    ] as const) {
      const [bad, good] = await Promise.all([outcomeOf(() => output), call("echo", { n: 1 })]);
      expect(bad.error).toMatchObject({ code, ran: "yes", message: expect.stringContaining(cause) });
      expect(good.output).toEqual({ n: 1 });
    }
    expect([client.state, client.stats().openCalls]).toEqual(["connected", 0]);
  });

  test("whatever is thrown becomes tool_error, without its stack", async () => {
    const { outcomeOf } = await start();
    for (const [thrown, message] of [
      [new Error("The disk is full."), "The disk is full."],
      [new RangeError(), "RangeError was thrown with no message."],
      ["text", "text"],
      [undefined, "undefined was thrown."],
      [null, "null was thrown."],
      [Symbol("s"), "Symbol(s) was thrown."],
      [{ status: 404, stack: "at secret.ts" }, '{"status":404}'],
      [circular, "A value that cannot be described was thrown."],
    ]) {
      for (const run of [() => raise(thrown), () => Promise.reject(thrown)]) {
        const { error, text } = await outcomeOf(run);
        expect(error).toEqual({ code: "tool_error", message, ran: "yes", retryable: false });
        expect(text).toBe(`Error (tool_error): ${message}`);
      }
    }
  });

  test("a ToolError carries its details and what there was so far", async () => {
    const { outcomeOf } = await start();
    const failWith = (details: any) => outcomeOf(() => raise(new ToolError("Busy.", details)));
    expect(await failWith({ category: "busy", retryAfterMs: 20, output: { done: 2 } })).toMatchObject({
      error: { code: "tool_error", ran: "yes", category: "busy", retryable: true, retryAfterMs: 20 },
      output: { done: 2 },
      text: 'Error (tool_error): Busy.\n{"done":2}',
    });
    expect((await failWith({ code: "denied" })).error).toMatchObject({ code: "denied", ran: "no" });
    expect((await failWith({ code: "timeout" })).error).toMatchObject({ code: "timeout", ran: "maybe" });
    expect((await failWith({ ran: "no" })).error).toMatchObject({ code: "tool_error", ran: "yes" });
    expect((await failWith({ code: "no_listener", output: 1n })).error).toMatchObject({ code: "tool_error" });
  });
});
