import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DecodeMeter } from "../../base/codec/decode-meter.js";
import { codecs } from "../../base/codec/index.js";
import { defaultLimits } from "../../protocol/limits.js";
import { hex } from "./samples.js";

const page = readFileSync(new URL("../../docs/reference/protocol.md", import.meta.url), "utf8");

test("the page's JSON examples are what is written", () => {
  const rows = [...page.matchAll(/^\| the (bytes|object) `(.+)` \| `(.+)` \|$/gm)];
  expect(rows).toHaveLength(4);
  for (const [, kind, value, text] of rows) {
    const data = kind === "bytes" ? hex(value) : JSON.parse(value);
    expect(codecs.json.encode([{ type: "Message", data }])).toBe(`{"type":"Message","data":${text}}`);
  }
});

test("the page's msgpack examples are what is written and read", () => {
  const rows = [...page.matchAll(/^\| `(\[\{.+)` \| `([\da-f ]+)` \|$/gm)];
  expect(rows).toHaveLength(3);
  for (const [, frames, bytes] of rows) {
    expect(Buffer.from(codecs.msgpack.encode(JSON.parse(frames)))).toEqual(hex(bytes));
    expect(codecs.msgpack.decode(hex(bytes), defaultLimits)).toEqual(JSON.parse(frames));
  }
});

test("the page states the default caps", () => {
  const { depth, items } = new DecodeMeter(defaultLimits);
  for (const cap of [depth, items]) expect(page).toContain(`| ${cap.toLocaleString("en-US")} |`);
});
