import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { codecs } from "../../base/codec/index.js";
import { defaultLimits } from "../../protocol/limits.js";
import { batches, carry, exactly, seeded } from "./samples.js";

const long = "x".repeat(300);
const bytes = new Uint8Array([1, 2, 255]);
const own = (...entries) => Object.fromEntries(entries);

const cases = {
  "__proto__ and constructor keys": own(
    ["z", 1],
    ["__proto__", own(["polluted", bytes])],
    ["constructor", "__proto__"],
  ),
  "bytes under a __proto__ key": own(["__proto__", bytes]),
  "a leading U+FEFF": ["\ufeff", "\ufeffa", `\ufeff\ufeff${long}`, { "\ufeff": 1, [`\ufeff${long}`]: 2 }],
  "lone surrogates": ["\ud800", `${long}\udc00`, "\udc00\ud800", { a: bytes, "\ud800": 1, [`${long}\udfff`]: 2 }],
  "U+FFFD itself": ["\ufffd", `${long}\ufffd`],
  numbers: [2 ** 32, 2 ** 53 - 1, -(2 ** 53 - 1), 2 ** 53, 2 ** 64, -(2 ** 63), 1e308, 5e-324, 0.1, -(2 ** 31) - 1],
  "empty things": [new Uint8Array(), "", [], {}, { "": null }],
  "data that looks like bytes": [{ $bytes: "AQL/" }, { $$bytes: "AQL/" }, { $bytes: bytes }, { $bytes: { $bytes: 1 } }],
  "keys that are indexes": { 1023: 1, 5: 2, b: 3, "007": 4, a: 5 },
  "a message too large for the shared buffer": { text: "é😀".repeat(30_000), keys: Array(9000).fill({ "€€€": "€€€" }) },
};

afterEach(() => vi.unstubAllGlobals());

describe.each(Object.values(codecs))("$name", (codec) => {
  test.each(Object.entries(cases))("carries %s", (_, data) => {
    expect(exactly(carry(codec, data))).toBe(exactly(data));
    expect(({} as any).polluted).toBeUndefined();
  });

  test("carries any batch, and leaves what it was given alone", () => {
    fc.assert(
      fc.property(batches, (frames) => {
        const sent = exactly(frames);
        expect(exactly(codec.decode(codec.encode(frames), defaultLimits))).toBe(sent);
        expect(exactly(frames)).toBe(sent);
      }),
      { ...seeded, numRuns: 2000 },
    );
  });

  test("writes and reads the same where there is no Buffer", () => {
    const large = [{ type: "Message", data: new Uint8Array(randomBytes(40_000)) }];
    fc.assert(
      fc.property(batches, (frames) => {
        const expected = Buffer.from(codec.encode(frames));
        vi.stubGlobal("Buffer", undefined);
        const message = codec.encode(frames);
        const decoded = codec.decode(message, defaultLimits);
        vi.unstubAllGlobals();
        expect(expected.equals(Buffer.from(message))).toBe(true);
        expect(exactly(decoded)).toBe(exactly(frames));
      }),
      { ...seeded, examples: [[large]] },
    );
  });

  test("turns a Buffer into plain bytes, only the part that it views", () => {
    expect(exactly(carry(codec, Buffer.from([9, 1, 2, 255, 9]).subarray(1, 4)))).toBe(exactly(bytes));
  });

  test("carries the largest value", () => {
    const data = randomBytes(defaultLimits.maxValueBytes);
    expect(data.equals(carry(codec, data))).toBe(true);
  });

  test("leaves out undefined properties at any depth", () => {
    const arrived = carry(codec, { a: undefined, b: { c: undefined, $bytes: "AQL/" } });
    expect(arrived).toStrictEqual({ b: { $bytes: "AQL/" } });
  });

  test.each([10, 100_000])("does not write over an earlier message of %i bytes", (size) => {
    const first = codec.encode([{ type: "Message", data: "a".repeat(size) }]);
    codec.encode([{ type: "Message", data: "b".repeat(size) }]);
    expect(codec.decode(first, defaultLimits)).toEqual([{ type: "Message", data: "a".repeat(size) }]);
  });
});
