import type { DecodeMeter } from "./decode-meter.js";
import { Unreadable } from "./decoded.js";
import { scanJson, skipSpace } from "./json-scan.js";
import { fromJsonText, readSpan } from "./json-text.js";
import { TooManyKeys } from "./large-value.js";
import { EXT_JSON, EXT_TEXT, EXT_TOO_MANY_KEYS } from "./msgpack-extensions.js";
import { FIXED_BYTES, LENGTH_BYTES, scanMsgpack } from "./msgpack-scan.js";
import { fromUtf8, isUtf8 } from "./utf8.js";

const UNKNOWN_EXTENSION = new Unreadable("msgpack timestamp or unknown extension");
const INVALID_TEXT = new Unreadable("string that is not UTF-8");
const INVALID_KEY = new Unreadable("map whose key is not text");

/** V8 reserves room for every index below such a key: `{ 1023: 0 }` is five bytes on the wire, and 12 KiB in memory. */
const COSTLY_INDEX = /^\d{2,4}$/;

/** The most bytes of a string that is looked up in `recent`. */
const SHORT_TEXT = 16;
/** Short ASCII strings by hash. Keys repeat, and V8 is quicker with a string that it has seen. */
const recent: string[] = new Array(512).fill("");

/** An array or a map that is being read. A map's items are its keys and values in turn. */
interface Open {
  items: unknown[];
  filled: number;
  isMap: boolean;
}

/**
 * JSON data plus bytes, from msgpack. The bytes may be views of `message`. There is no recursion, since the data may
 * be nested deeper than the stack allows.
 * @param fieldLevel How many arrays and maps are around the fields of a frame, if the message holds frames.
 * @throws DecodeError
 */
export function fromMsgpack(message: Uint8Array, meter: DecodeMeter, fieldLevel = -1): unknown {
  // Decoded bytes are views of the input, and must be plain Uint8Arrays rather than Buffers.
  const bytes = scanMsgpack(new Uint8Array(message.buffer, message.byteOffset, message.length), meter, fieldLevel);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const outer: Open[] = [];
  let open: Open | undefined;
  for (let at = 0; ; ) {
    const type = bytes[at++] as number;
    let value: unknown;
    if (type < 0x80 || type >= 0xe0) value = type < 0x80 ? type : type - 0x100;
    else {
      let length = type < 0xc0 ? type & (type < 0xa0 ? 0x0f : 0x1f) : 0;
      if (type >= 0xc0)
        for (let n = LENGTH_BYTES[type - 0xc0] as number; n > 0; n--) length = length * 256 + (bytes[at++] as number);
      if (type < 0xa0 || type >= 0xdc) {
        const isMap = type < 0x90 || type >= 0xde;
        if (length > 0) {
          if (open) outer.push(open);
          open = { items: new Array(isMap ? 2 * length : length), filled: 0, isMap };
          continue;
        }
        value = isMap ? {} : [];
      } else {
        const start = at;
        at += length + (type < 0xc0 ? 0 : (FIXED_BYTES[type - 0xc0] as number));
        if (type < 0xc0 || type >= 0xd9) value = readText(bytes, start, at);
        else if (type <= 0xc3) value = type === 0xc0 ? null : type === 0xc3;
        else if (type <= 0xc6) value = bytes.subarray(start, at);
        else if (type >= 0xca && type <= 0xd3) value = readNumber(view, type, start);
        else value = readExtension(bytes.subarray(start + 1, at), bytes[start] as number, meter);
      }
    }
    for (; open; open = outer.pop()) {
      open.items[open.filled++] = value;
      if (open.filled < open.items.length) break;
      value = open.isMap ? objectOf(open.items) : open.items;
    }
    if (!open) return value;
  }
}

function readNumber(view: DataView, type: number, at: number): number {
  if (type === 0xca) return view.getFloat32(at);
  if (type === 0xcb) return view.getFloat64(at);
  const signed = type >= 0xd0;
  const width = 1 << (type & 3);
  if (width === 8) return (signed ? view.getInt32(at) : view.getUint32(at)) * 2 ** 32 + view.getUint32(at + 4);
  let value = signed ? view.getInt8(at) : view.getUint8(at);
  for (let i = 1; i < width; i++) value = value * 256 + view.getUint8(at + i);
  return value;
}

function readText(bytes: Uint8Array, start: number, end: number): string | Unreadable {
  const length = end - start;
  if (length > SHORT_TEXT) return fromUtf8(bytes.subarray(start, end)) ?? INVALID_TEXT;
  let hash = length;
  let bits = 0;
  for (let at = start; at < end; at++) {
    hash = (hash * 31 + (bytes[at] as number)) & 511;
    bits |= bytes[at] as number;
  }
  if (bits > 0x7f) return fromUtf8(bytes.subarray(start, end)) ?? INVALID_TEXT;
  const known = recent[hash] as string;
  let same = known.length === length;
  for (let i = 0; same && i < length; i++) same = known.charCodeAt(i) === bytes[start + i];
  if (same) return known;
  const codes: number[] = new Array(length);
  for (let i = 0; i < length; i++) codes[i] = bytes[start + i] as number;
  recent[hash] = String.fromCharCode(...codes);
  return recent[hash] as string;
}

function objectOf(items: unknown[]): object {
  let plain = true;
  for (let i = 0; i < items.length; i += 2) {
    const key = Number.isSafeInteger(items[i]) ? String(items[i]) : items[i];
    if (typeof key !== "string") return INVALID_KEY;
    if (key === "__proto__" || (key.charCodeAt(0) <= 0x39 && COSTLY_INDEX.test(key))) plain = false;
  }
  // JSON.parse makes `__proto__` an own property, and stores sparse indexes compactly.
  const keys = plain ? undefined : items.filter((_, i) => i % 2 === 0);
  const object = keys ? JSON.parse(`{${keys.map((key) => `${JSON.stringify(String(key))}:0`).join()}}`) : {};
  for (let i = 0; i < items.length; i += 2) object[items[i] as string] = items[i + 1];
  return object;
}

function readExtension(data: Uint8Array, type: number, meter: DecodeMeter): unknown {
  if (type === EXT_TOO_MANY_KEYS) return new TooManyKeys(meter.limits);
  if (type === EXT_JSON) return readJson(data, meter);
  return type === EXT_TEXT ? (fromUtf8(data) ?? INVALID_TEXT) : UNKNOWN_EXTENSION;
}

function readJson(json: Uint8Array, meter: DecodeMeter): unknown {
  const [span] = scanJson(json, meter, 0);
  if (!span || skipSpace(json, 0) < span.start || skipSpace(json, span.end) < json.length) {
    const text = fromUtf8(json);
    return text === undefined ? INVALID_TEXT : fromJsonText(text);
  }
  try {
    return readSpan(json, span, meter);
  } catch (error) {
    if (isUtf8(json, 0, json.length)) throw error;
    return INVALID_TEXT;
  }
}
