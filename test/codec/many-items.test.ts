import { ExtData, encode as standardEncode } from "@msgpack/msgpack";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DecodeError } from "../../base/codec/codec.js";
import { codecs } from "../../base/codec/index.js";
import { MANY_ITEMS } from "../../base/codec/json-scan.js";
import { compactJsonOf, toReceivedValue } from "../../base/codec/large-value.js";
import { toValue, ValueError } from "../../base/values.js";
import { defaultLimits } from "../../protocol/limits.js";
import { exactly, hex, messageAround, seeded, values } from "./samples.js";

const filler = Array(MANY_ITEMS).fill(1);
const reply = (output) => ({ type: "ReplyToTool", conversationId: "c", callId: "1", output });
const decode = (codec, message, limits = defaultLimits): any[] => codec.decode(Buffer.from(message), limits);

/** The value, or the kind of refusal. */
function attempt(read: () => unknown): string {
  try {
    return exactly(read());
  } catch (error) {
    if (error instanceof ValueError) return `${error.tooLarge ? "too large" : "invalid"}`;
    if (error instanceof DecodeError) return "malformed";
    throw error;
  }
}

describe.each(Object.values(codecs))("$name", (codec) => {
  test("any value arrives the same among many items, and its text is its JSON", () => {
    let remembered = 0;
    fc.assert(
      fc.property(values, fc.boolean(), (value, batched) => {
        const sent = toValue([value, filler], defaultLimits);
        const frames = batched ? [reply(sent), { type: "Message", data: sent }] : [{ type: "Message", data: sent }];
        for (const frame of decode(codec, codec.encode(frames))) {
          const arrived = frame.output ?? frame.data;
          expect(exactly(toReceivedValue(arrived, defaultLimits))).toBe(exactly(sent));
          const text = compactJsonOf(arrived);
          if (text === undefined) continue;
          remembered++;
          expect(text).toBe(JSON.stringify(sent));
        }
      }),
      { ...seeded, numRuns: 200 },
    );
    expect(remembered).toBeGreaterThan(100);
  });

  test.each([
    ["maxValueItems", MANY_ITEMS + 4],
    ["maxValueBytes", 8 * MANY_ITEMS + 7],
    ["maxDepth", 3],
  ])("%s holds to the last unit", (name, least) => {
    const message = codec.encode([reply([filler, { é: ["€\n\n"] }])]);
    const under = (limits) => attempt(() => toReceivedValue(decode(codec, message, limits)[0].output, limits));
    expect(under({ ...defaultLimits, [name]: least })).toContain("€");
    expect(under({ ...defaultLimits, [name]: least - 1 })).toMatch(/^(too large|invalid)$/);
  });

  test("a value with too many keys is not built, and the frames beside it arrive", () => {
    const limits = { ...defaultLimits, maxObjectKeys: 5000 };
    const keyed = (length) => [{ deep: Object.fromEntries(Array.from({ length }, (_, i) => [`k${i}`, { a: 1 }])) }];
    const frames = [reply(keyed(5001)), { type: "Message", data: keyed(5001) }, reply(keyed(5000))];
    const [first, second, third] = decode(codec, codec.encode(frames), limits);
    for (const unbuilt of [first.output, second.data]) {
      expect(Array.isArray(unbuilt)).toBe(false);
      expect(() => toReceivedValue(unbuilt, limits)).toThrow("maxObjectKeys = 5000");
    }
    expect(toReceivedValue(third.output, limits)).toEqual(keyed(5000));
  });

  test("damage among many items gives a value or a refusal, and never a value that toValue would change", () => {
    const whole = Buffer.from(codec.encode([{ type: "Message", data: [filler, { a: ["x\n", -0.5, 1e21, null] }] }]));
    const edit = fc.tuple(
      fc.integer({ min: -45, max: 35 }),
      fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('[]{}",:\\ 0e'))),
    );
    fc.assert(
      fc.property(fc.array(edit, { maxLength: 2 }), (edits) => {
        const message = Buffer.from(whole);
        for (const [at, byte] of edits) message[(at + message.length) % message.length] = byte;
        const read = (check) => attempt(() => check(decode(codec, message)[0]?.data, defaultLimits));
        expect(read(toReceivedValue)).toBe(read(toValue));
      }),
      seeded,
    );
  });
});

describe("JSON that JavaScript would write otherwise reads the same among many items as alone", () => {
  const inJson = (text) => decode(codecs.json, `{"type":"Message","data":${text}}`)[0].data;
  const inMsgpack = (text) =>
    decode(codecs.msgpack, messageAround(standardEncode(new ExtData(1, Buffer.from(text)))))[0].data;
  const texts = [
    '{"a": 1}',
    "1.0",
    "1E3",
    "1e-7",
    "-0",
    "-0.0",
    "-1e-999",
    "1e999",
    "9".repeat(400),
    "9007199254740993",
  ];
  texts.push('"\\u00e9\\/"', '"\\ud800"', '{"\\u0024bytes":"AQ=="}', '{"$bytes":"?"}', '{"__proto__":1}', "1]]", "01");
  test.each(texts.map((text) => [text.slice(0, 30), text]))("%s", (_, text) => {
    for (const read of [inJson, inMsgpack]) {
      const many = () => toReceivedValue(read(`[${text},${filler}]`), defaultLimits) as any;
      const alone = attempt(() => toValue(read(`[${text}]`), defaultLimits)[0]);
      expect(attempt(() => many()[0])).toBe(alone);
      if (/^(malformed|invalid)$/.test(alone)) continue;
      const value = many();
      expect(Object.is(value[0], -0)).toBe(false);
      expect(compactJsonOf(value) ?? JSON.stringify(value)).toBe(JSON.stringify(value));
    }
  });
});

// biome-ignore format: one kind of type a row
test.each([
  "ccff", "cdffff", "ceffffffff", "cfffffffffffffffff", "cf0000000100000001",
  "d080", "d18000", "d280000000", "d3ffffffffffffffff", "d38000000000000000", "e0",
  "ca3fc00000", "cb8000000000000000", "cb7ff8000000000000", "ca7f800000",
  "d90100", "da0002225c", "db000000011f", "a1ff", "a3efbbbf", "d40261", "c7010261", "d40131", "d6ff00000000",
  "c40101", "dc0001c0", "dd00000001c2", "de0001a161c3", "df00000001a161c3", "810102", "81c001", "81a62462797465 73a0",
])("the msgpack %s reads the same among many items as alone", (item) => {
  const read = (...data) => (toReceivedValue(decode(codecs.msgpack, messageAround(...data))[0].data, defaultLimits) as any)[0];
  expect(attempt(() => read(hex("92"), hex(item), standardEncode(filler)))).toBe(attempt(() => read(hex("91"), hex(item))));
});
