import { afterEach, describe, expect, test, vi } from "vitest";
import { DecodeError } from "../../base/codec/codec.js";
import { jsonCodec } from "../../base/codec/json.js";
import { toValue } from "../../base/values.js";
import { defaultLimits } from "../../protocol/limits.js";
import { hex } from "./samples.js";

const decode = (message): any[] => jsonCodec.decode(message, defaultLimits);

afterEach(() => vi.unstubAllGlobals());

test("one frame is written bare, and several as an array", () => {
  expect(jsonCodec.encode([{ type: "Ping" }])).toBe('{"type":"Ping"}');
  expect(jsonCodec.encode([{ type: "Ping" }, { type: "Pong" }])).toBe('[{"type":"Ping"},{"type":"Pong"}]');
});

test.each([...[..."$bytes"].entries()])("reads $bytes with character %i spelt as an escape", (index, char) => {
  const key = [..."$bytes"].with(index, `\\u00${char.charCodeAt(0).toString(16)}`).join("");
  expect(decode(`{"data": { "${key}" : "AQL\\/" }}`)).toStrictEqual([{ data: new Uint8Array([1, 2, 255]) }]);
});

describe.each([Buffer, undefined])("a malformed $bytes fails only its frame (runtime %#)", (buffer) => {
  const malformed = [
    "AQL",
    "AQ",
    "AQL_",
    "AQ L/",
    "AQL/\n",
    "A===",
    "AQ=A",
    "AQ==AQ==",
    "====",
    "AR==",
    "ŁQL/",
    1,
    null,
    [],
  ];
  test.each(malformed.map((inner) => [inner]))("%j", (inner) => {
    vi.stubGlobal("Buffer", buffer);
    const frames = decode(JSON.stringify([{ data: { $bytes: inner } }, { data: { $bytes: "AQ==" } }]));
    vi.unstubAllGlobals();
    expect(() => toValue(frames[0].data, defaultLimits)).toThrow("$bytes that is not standard base64");
    expect(frames[1].data).toStrictEqual(new Uint8Array([1]));
  });
});

test.each(["", "{", "{}{}", "1", "null", '"Ping"', '{"$bytes":""}', '{"$bytes":1}', "\ufeff{}"])(
  "refuses %j",
  (text) => {
    expect(() => decode(text)).toThrow(DecodeError);
    expect(() => decode(Buffer.from(text))).toThrow(DecodeError);
  },
);

test("refuses bytes that are not UTF-8", () => {
  expect(() => decode(hex("7b 22 ff 22 3a 31 7d"))).toThrow("not UTF-8");
});

test("does not quote a broken message, which may hold a token", () => {
  expect(() => decode('{"token": hunter2}')).toThrow(/^the message holds invalid JSON$/);
});
