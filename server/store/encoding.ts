// The encodings that the SQLite and Redis stores share. What a release has written must stay readable: see
// docs/reference/stores.md.
import { DecodeMeter } from "../../base/codec/decode-meter.js";
import { writeHot } from "../../base/codec/hot-write.js";
import { fromMsgpack } from "../../base/codec/msgpack-read.js";
import { toMsgpack } from "../../base/codec/msgpack-write.js";
import { checkRange } from "../../base/options.js";
import type { Value } from "../../protocol/value.js";

const UNLIMITED = { maxMessageBytes: Infinity, maxValueBytes: Infinity, maxValueItems: Infinity, maxDepth: Infinity };
/** Well under the limits of SQLite and Redis, so that a larger value fails alone instead of failing its batch. */
const MAX_VALUE_BYTES = 256 * 1024 * 1024;
/** Small enough that adding `Date.now()` still gives an exact integer. */
const MAX_TTL_MS = 2 ** 50;
/**
 * What must be escaped: the escape character, the braces of a Redis hash tag, control characters and lone surrogates.
 */
const UNSAFE = /[%{}\p{Cc}\p{Cs}]/gu;
/** Anything but the printable ASCII that is never escaped. Testing for it is quicker than searching with `UNSAFE`. */
const UNUSUAL = /[^ -$&-z|~]/;

/** A value as MessagePack, which later changes to the value do not alter. */
export function encodeValue(value: Value): Buffer {
  const bytes = writeHot(value, undefined) ?? toMsgpack(value);
  if (bytes.length > MAX_VALUE_BYTES) throw new RangeError(`A store takes values of up to ${MAX_VALUE_BYTES} bytes.`);
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function decodeValue(bytes: Uint8Array): Value {
  return fromMsgpack(bytes, new DecodeMeter(UNLIMITED)) as Value;
}

/** Escapes text so that it is one line of valid UTF-8. Ordinary ids are unchanged. */
export function escapeText(text: string): string {
  if (!UNUSUAL.test(text)) return text;
  return text.replace(UNSAFE, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function unescapeText(text: string): string {
  return text.replace(/%([\da-f]{4})/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
}

/** Makes a function that gives a record's time to live in whole milliseconds: the record's own, or else the store's. */
export function lifetimes(storeTtlMs = 24 * 3_600_000): (ttlMs: number | undefined) => number {
  checkRange("ttlMs", storeTtlMs, 1);
  return (ttlMs = storeTtlMs) => {
    if (Number.isNaN(ttlMs)) throw new RangeError("ttlMs must be a number, not NaN.");
    return Math.min(Math.max(Math.ceil(ttlMs), 0), MAX_TTL_MS);
  };
}
