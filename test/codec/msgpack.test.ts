import { isUtf8 } from "node:buffer";
import { execFileSync } from "node:child_process";
import { decode as standardDecode, encode as standardEncode } from "@msgpack/msgpack";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DecodeError } from "../../base/codec/codec.js";
import { msgpackCodec } from "../../base/codec/msgpack.js";
import { toValue } from "../../base/values.js";
import { defaultLimits } from "../../protocol/limits.js";
import { transpiled } from "../support/transpiled.js";
import { exactly, hex, messageAround, seeded, values } from "./samples.js";

const decode = (message): any[] => msgpackCodec.decode(message, defaultLimits);
const dataOf = (...parts) => decode(messageAround(...parts))[0].data;
const onTheWire = (frame) => standardDecode(msgpackCodec.encode([frame]) as Uint8Array);

describe("packed frames", () => {
  const address = { listenerId: 0, conversationId: "c", callId: "id", ticket: "t" };
  const forward = { type: "ToolCallForward", ...address, name: "read", args: {}, timeoutMs: 5, sentAt: 6, turnId: "u" };
  const reply = { type: "ReplyToTool", ...address, output: null };

  test("have each field in its position", () => {
    expect(onTheWire(forward)).toEqual([1, 0, "c", "id", "t", "read", {}, 5, 6, "u"]);
    expect(onTheWire({ ...reply, ticket: undefined, isError: undefined })).toEqual([2, 0, "c", "id", null, null]);
  });

  test.each([
    { ...forward, purpose: "prepare" },
    { ...forward, turnId: undefined, childId: "k" },
    { ...forward, args: null },
    { ...reply, isError: false },
    { ...reply, output: undefined },
  ])("give way to a map when something would be lost (%#)", (frame) => {
    expect(onTheWire(frame)).toEqual(frame);
  });

  test("may be short, long, of an unknown kind, or mixed with maps", () => {
    const message = standardEncode([[2, null, "c", "id"], [99, "x"], [2, 0, "c", "id", "t", null, "extra"], forward]);
    expect(decode(message)).toEqual([{ type: "ReplyToTool", conversationId: "c", callId: "id" }, reply, forward]);
    expect(decode(standardEncode([99, "x"]))).toEqual([]);
  });
});

describe("standard msgpack from another writer", () => {
  test("arrives exactly, without any extension", () => {
    const long = `\ufeff${"x".repeat(70_000)}`;
    const wellFormed = values.filter((value) => !/\\ud[89a-f]/.test(JSON.stringify(value)));
    fc.assert(
      fc.property(wellFormed, (value) => {
        expect(exactly(dataOf(standardEncode(value)))).toBe(exactly(value));
      }),
      { ...seeded, examples: [[{ [long]: long, [long.slice(0, 220)]: long.slice(0, 300) }]] },
    );
  });

  const proto = Buffer.from("__proto__").toString("hex");
  const json = Buffer.from('"__proto__"').toString("hex");
  test.each([`a9${proto}`, `d909${proto}`, `da0009${proto}`, `db00000009${proto}`, `c70902${proto}`, `c70b01${json}`])(
    "may spell a __proto__ key as %s",
    (key) => {
      expect(exactly(dataOf(hex(`83 a17a01 ${key} ${key} a16102`)))).toBe(
        exactly(JSON.parse('{"z":1,"__proto__":"__proto__","a":2}')),
      );
    },
  );

  test.each([
    ["ca 3fc00000", 1.5],
    ["cf ffffffffffffffff", 2 ** 64],
    ["d3 ffffffffffffffff", -1],
    ["c6 00000001 07", new Uint8Array([7])],
    ["dd 00000001 de 0001 a161 df 00000000", [{ a: {} }]],
    ["83 01 c2 cd03ff c3 ff c0", { 1: false, 1023: true, "-1": null }],
    [`94 d402 61 d502 6161 d602 61616161 d802 ${"61".repeat(16)}`, ["a", "aa", "aaaa", "a".repeat(16)]],
  ])("may be %s", (bytes, value) => {
    expect(dataOf(hex(bytes))).toStrictEqual(value);
  });

  test.each([
    ["d6ff 00000001", "timestamp or unknown extension"],
    ["d4ff 00", "timestamp or unknown extension"],
    ["c700 63", "timestamp or unknown extension"],
    ["a1 e2", "not UTF-8"],
    ["a3 eda080", "not UTF-8"],
    ["d402 ff", "not UTF-8"],
    ["81 c0 01", "key is not text"],
    ["81 90 01", "key is not text"],
    ["81 a1ff 01", "key is not text"],
    ["cb 7ff8000000000000", "NaN"],
  ])("fails only the frame that holds %s", (bytes, problem) => {
    const frames = decode(Buffer.concat([hex("92"), messageAround(hex(bytes)), messageAround(hex("07"))]));
    expect(() => toValue(frames[0].data, defaultLimits)).toThrow(problem);
    expect(frames[1]).toEqual({ type: "Message", data: 7 });
  });

  test("is text exactly when it is UTF-8", () => {
    const edges = [
      0x41, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1, 0xc2, 0xdf, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5,
    ];
    const wrong: string[] = [];
    for (const start of edges.flatMap((first) => edges.map((second) => [first, second]))) {
      for (const rest of [[], [0x80], [0x41], [0x80, 0xbf], [0xbf, 0xc2]]) {
        const bytes = Buffer.from([...start, ...rest]);
        const data = dataOf(Buffer.from([0xa0 + bytes.length]), bytes);
        if (isUtf8(bytes) ? data !== bytes.toString() : typeof data === "string") wrong.push(bytes.toString("hex"));
      }
    }
    expect(wrong).toEqual([]);
  });
});

test.each([
  "",
  "c1",
  "81 a161",
  "80 80",
  "da 00",
  "91 cb 00",
  "dd ffffffff",
  "df ffffffff",
  "91 db ffffffff",
  "91 d401 7b",
])("refuses the malformed message '%s'", (bytes) => {
  expect(() => decode(hex(bytes))).toThrow(expect.objectContaining({ name: "DecodeError", tooLarge: false }));
});

test.each([hex("01"), hex("c0"), hex("a0"), hex("c400"), hex("d4ff00"), "{}"])(
  "refuses a top level of %j",
  (message) => {
    expect(() => decode(message)).toThrow(DecodeError);
  },
);

test("survives many maps with a sparse index for a key", () => {
  // Built naively, these 300 kB would take 600 MB.
  const script = `
    import { encode } from "@msgpack/msgpack";
    import { msgpackCodec } from "./base/codec/msgpack.js";
    import { defaultLimits } from "./protocol/limits.js";
    const [{ data }] = msgpackCodec.decode(encode({ data: Array(50_000).fill({ 1023: 7 }) }), defaultLimits);
    console.log(data.length, JSON.stringify(data.at(-1)));`;
  const flags = ["--max-old-space-size=128", "--input-type=module", "--eval", script];
  expect(execFileSync(process.execPath, flags, { cwd: transpiled("."), encoding: "utf8" })).toBe('50000 {"1023":7}\n');
});
