import { expect, test } from "vitest";
import { loadDriver } from "../../server/store/driver.js";
import { decodeValue, escapeText, unescapeText } from "../../server/store/encoding.js";

test("a value of format 1 stays readable", () => {
  const stored = "95c0cb3ff8000000000000c401ff81a161d5026869d701225c756438303022";
  expect(decodeValue(Buffer.from(stored, "hex"))).toStrictEqual([null, 1.5, Uint8Array.of(255), { a: "hi" }, "\ud800"]);
});

test("text keeps the escapes of format 1", () => {
  const [text, stored] = ["é😀:%{}\0\x7f\x9f\udc00", "é😀:%0025%007b%007d%0000%007f%009f%dc00"];
  expect([escapeText(text), unescapeText(stored)]).toEqual([stored, text]);
});

test("a missing driver is named", () => {
  expect(() => loadDriver("someStore", "absent-driver")).toThrow("Install it with: npm install absent-driver");
});
