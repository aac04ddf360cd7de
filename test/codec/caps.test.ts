import { ExtData, encode as standardEncode } from "@msgpack/msgpack";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DecodeError } from "../../base/codec/codec.js";
import { codecs } from "../../base/codec/index.js";
import { toValue, ValueError } from "../../base/values.js";
import { defaultLimits } from "../../protocol/limits.js";
import { batches, carry, hex, messageAround, seeded } from "./samples.js";

const limits = { ...defaultLimits, maxValueItems: 1000, maxMessageBytes: 1024 };
const itemCap = 1000 + 65_536;
const tooLarge = (words) => expect.objectContaining({ tooLarge: true, message: expect.stringContaining(words) });

/** A frame nested `depth` deep in all, whose innermost object makes the decoder walk what it has built. */
const nested = {
  json: (depth) => `{"data":${"[".repeat(depth - 2)}{"$$bytes":1}${"]".repeat(depth - 2)}}`,
  msgpack: (depth) => messageAround(Buffer.alloc(depth - 2, 0x91), hex("81 a95f5f70726f746f5f5f 01")),
};

describe.each(Object.values(codecs))("$name", (codec) => {
  test("nesting up to the cap fails only the value", () => {
    const [frame]: any[] = codec.decode(nested[codec.name](10_000), limits);
    expect(() => toValue(frame.data, limits)).toThrow("maxDepth = 128");
  });

  test.each([10_001, 2_000_000])("nesting of %i spoils the message", (depth) => {
    expect(() => codec.decode(nested[codec.name](depth), limits)).toThrow(tooLarge("maxDepth = 128"));
  });

  test("the cap on nesting follows a high maxDepth", () => {
    expect(codec.decode(nested[codec.name](40_000), { ...limits, maxDepth: 20_000 })).toHaveLength(1);
  });

  test.each([[100], [[]], [{}], [new Uint8Array(1)], ['\\",[{\\']])("counts %j as one item", (item) => {
    // The frame's own two fields are items too.
    expect(carry(codec, Array(itemCap - 2).fill(item), limits)).toHaveLength(itemCap - 2);
    expect(() => carry(codec, Array(itemCap - 1).fill(item), limits)).toThrow(tooLarge("maxValueItems = 1000"));
  });

  test("counts the properties of all frames together", () => {
    const data = Object.fromEntries(Array.from({ length: 1000 }, (_, i) => [`k${i}`, i]));
    const batch = (frames) => codec.encode(Array(frames).fill({ type: "Message", data }));
    expect(codec.decode(batch(66), limits)).toHaveLength(66);
    expect(() => codec.decode(batch(67), limits)).toThrow(tooLarge("maxValueItems = 1000"));
  });

  test("random and damaged messages give frames or a DecodeError", () => {
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.array(fc.nat(255), { maxLength: 2 })), { maxLength: 3 });
    const damaged = fc.tuple(batches, edits).map(([frames, changes]) => {
      const bytes = [...Buffer.from(codec.encode(frames))];
      for (const [at, cut, added] of changes) bytes.splice(at % (bytes.length + 1), cut, ...added);
      return Uint8Array.from(bytes);
    });
    const seen = new Set();
    fc.assert(
      fc.property(fc.oneof(damaged, damaged, fc.uint8Array()), (message) => {
        try {
          toValue(codec.decode(message, limits), limits);
          seen.add("frames");
        } catch (error) {
          if (!(error instanceof DecodeError || error instanceof ValueError)) throw error;
          seen.add(error.name);
        }
      }),
      { ...seeded, numRuns: 5000 },
    );
    expect([...seen]).toEqual(expect.arrayContaining(["frames", "DecodeError"]));
  });
});

test("JSON inside msgpack counts towards the same caps", () => {
  const inside = (...texts) => messageAround(standardEncode(texts.map((text) => new ExtData(1, Buffer.from(text)))));
  const half = JSON.stringify(Array(itemCap / 2).fill(0));
  expect(codecs.msgpack.decode(inside(half), limits)).toHaveLength(1);
  expect(() => codecs.msgpack.decode(inside(half, half), limits)).toThrow(tooLarge("maxValueItems"));
  expect(() => codecs.msgpack.decode(inside(nested.json(10_001)), limits)).toThrow(tooLarge("maxDepth"));
});
