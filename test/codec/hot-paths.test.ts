import fc from "fast-check";
import { defineTool } from "toolferry/client";
import { clientFrames, codecs, defaultLimits, serverFrames } from "toolferry/protocol";
import { expect, test } from "vitest";
import * as z from "zod/mini";
import { DecodeMeter } from "../../base/codec/decode-meter.js";
import { readHot } from "../../base/codec/hot-read.js";
import { writeHot } from "../../base/codec/hot-write.js";
import { fromMsgpack } from "../../base/codec/msgpack-read.js";
import { toMsgpack } from "../../base/codec/msgpack-write.js";
import { toValue } from "../../base/values.js";
import { isPlainForward } from "../../base/wire/plain-forward.js";
import { CODECS, startPair } from "../support/pair.js";

// Each short cut may give up, but where it answers it must say what the long way says.

const RUNS = { seed: 20261225, numRuns: 3000 };
const text = fc.oneof(
  fc.string(),
  fc.string({ unit: "binary", maxLength: 40 }),
  fc
    .tuple(fc.constantFrom("a", "é", "😀"), fc.constantFrom(31, 32, 127, 128, 255, 256, 300))
    .map(([unit, n]) => unit.repeat(n)),
  fc.constantFrom("__proto__", "\ufeffx", "\ufffd", "\ud800", "12"),
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(
      text,
      fc.nat(),
      fc.integer(),
      fc.maxSafeInteger(),
      fc.double({ noNaN: true, noDefaultInfinity: true }),
      fc.constantFrom(null, true, false),
    ),
    fc.uint8Array({ maxLength: 300 }),
    fc.array(tie("value"), { maxLength: 17 }),
    fc.dictionary(fc.oneof(fc.constantFrom("path", "text", "n"), text), tie("value"), { maxKeys: 4 }),
  ),
}));
const row = value.map((output) => [2, 0, "c1", "call_1", "ticket.1", toValue(output, defaultLimits)]);
const message = fc.oneof(row, fc.array(row, { minLength: 2, maxLength: 3 }));

test("the quick writer writes the general writer's bytes", () => {
  let taken = 0;
  fc.assert(
    fc.property(message, fc.option(fc.nat(600), { nil: undefined }), (rows, room) => {
      const quick = writeHot(rows, room === undefined ? undefined : new Uint8Array(room));
      if (!quick) return;
      taken++;
      expect(Buffer.from(quick).toString("hex")).toBe(Buffer.from(toMsgpack(rows)).toString("hex"));
    }),
    RUNS,
  );
  expect(taken).toBeGreaterThan(500);
});

test("the quick reader reads what the general reader reads, also from damaged messages", () => {
  let taken = 0;
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 2 });
  fc.assert(
    fc.property(message, damage, fc.option(fc.nat(), { freq: 2 }), (rows, changes, cutAt) => {
      const whole = Buffer.from(toMsgpack(rows));
      for (const [at, byte] of changes) whole[at % whole.length] = byte;
      const bytes = whole.subarray(0, cutAt === null ? undefined : cutAt % whole.length);
      const quick = readHot(bytes);
      if (quick === undefined) return;
      taken++;
      expect(quick).toStrictEqual(fromMsgpack(bytes, new DecodeMeter(defaultLimits)));
    }),
    RUNS,
  );
  expect(taken).toBeGreaterThan(200);
});

const FORWARD = { type: "ToolCallForward", conversationId: "c", callId: "1", ticket: "t.1", name: "x", args: {} };
const REPLY = { type: "ReplyToTool", conversationId: "c", callId: "1", ticket: "t.1", output: 1 };

test("the quick check of a forward accepts nothing that its schema refuses", () => {
  const odd = [
    undefined,
    null,
    "",
    "x",
    "x".repeat(513),
    -1,
    1,
    Number.NaN,
    Number.POSITIVE_INFINITY,
    {},
    { digest: 1 },
    true,
  ];
  expect(isPlainForward(FORWARD)).toBe(true);
  for (const field of Object.keys(serverFrames.ToolCallForward.shape)) {
    for (const given of odd) {
      const frame = { ...FORWARD, [field]: given };
      if (isPlainForward(frame))
        expect([field, z.validate(serverFrames.ToolCallForward, frame)]).toEqual([field, true]);
    }
  }
});

test("packing loses no field of either hot frame's schema", () => {
  for (const [frame, schema] of [
    [FORWARD, serverFrames.ToolCallForward],
    [REPLY, clientFrames.ReplyToTool],
  ] as const) {
    for (const field of Object.keys(schema.shape).filter((name) => name !== "type")) {
      const sent = { ...frame, [field]: "set" };
      expect(codecs.msgpack.decode(codecs.msgpack.encode([sent]), defaultLimits)).toEqual([sent]);
    }
  }
});

test.each(CODECS)("large results that share buffers stay their own, over %s", async (codec) => {
  const make = ({ n }: any) => (n % 2 ? new Uint8Array(40_000 + 30_000 * n).fill(n) : `${n}é`.repeat(9000 * (n + 1)));
  const { call } = await startPair({ codec, tools: [defineTool({ name: "make", run: make })] });
  const numbers = Array.from({ length: 60 }, (_, i) => i % 30);
  const outcomes = await Promise.all(numbers.map((n) => call("make", { n })));
  const wrong = numbers.filter((n, i) => !Buffer.from(outcomes[i].output).equals(Buffer.from(make({ n }))));
  expect(wrong).toEqual([]);
});
