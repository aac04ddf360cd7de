import { isBytes } from "../../protocol/value.js";
import { toJsonText } from "./json-text.js";
import { EncodedValue } from "./large-value.js";
import { EXT_JSON, EXT_TEXT, LONG_TEXT } from "./msgpack-extensions.js";
import { substitute } from "./substitute.js";
import { toUtf8 } from "./utf8.js";

/** A larger message gets a buffer of its own, and is not copied out of the shared buffer. */
const MAX_SHARED_BYTES = 32 * 1024;
/** The most bytes that a number, or the header of any other value, takes. */
const MAX_HEADER_BYTES = 9;
/** The lengths for which an extension has a type byte of its own, from 0xd4 on. */
const FIXED_EXTENSIONS = [1, 2, 4, 8, 16];

const shared = new Uint8Array(MAX_SHARED_BYTES);
const floatBytes = new Uint8Array(8);
const float = new DataView(floatBytes.buffer);

class Extension {
  constructor(
    readonly type: number,
    readonly data: Uint8Array,
  ) {}
}

/** An upper bound on the encoded size of the current message, added up by `prepare`. */
let size = 0;

/** JSON data plus bytes, as msgpack. */
export function toMsgpack(value: unknown): Uint8Array {
  size = 0;
  const prepared = prepare(value);
  // The buffer is sized beforehand, so large bytes are copied only once.
  const out = size > MAX_SHARED_BYTES ? new Uint8Array(size) : shared;
  const bytes = out.subarray(0, write(out, 0, prepared));
  if (out !== shared) return bytes;
  const own = globalThis.Buffer?.allocUnsafe(bytes.length) ?? new Uint8Array(bytes.length);
  own.set(bytes);
  return own;
}

/** Replaces with extension types the values that plain msgpack would carry wrongly or slowly. */
function prepare(value: unknown): unknown {
  size += MAX_HEADER_BYTES;
  if (typeof value === "string") {
    if (!value.isWellFormed()) return extension(EXT_JSON, toJsonText(value));
    if (value.length >= LONG_TEXT) return extension(EXT_TEXT, value);
    size += 3 * value.length;
    return value;
  }
  if (typeof value !== "object" || value === null) return value;
  if (isBytes(value)) {
    size += value.length;
    return value;
  }
  if (value instanceof EncodedValue) return extension(EXT_JSON, value.json);
  if (!Array.isArray(value)) {
    for (const key in value) {
      if (!key.isWellFormed()) return extension(EXT_JSON, toJsonText(value));
      size += MAX_HEADER_BYTES + 3 * key.length;
    }
  }
  return substitute(value, prepare);
}

function extension(type: number, data: string | Uint8Array): Extension {
  const bytes = typeof data === "string" ? toUtf8(data) : data;
  size += bytes.length;
  return new Extension(type, bytes);
}

/** Writes a prepared value at `at`, and returns where it ends. The buffer has room for it. */
function write(out: Uint8Array, at: number, value: unknown): number {
  if (typeof value === "string") return writeText(out, at, value);
  if (typeof value === "number") return writeNumber(out, at, value);
  if (typeof value === "boolean") return header(out, at, value ? 0xc3 : 0xc2);
  if (value === null || value === undefined) return header(out, at, 0xc0);
  if (typeof value !== "object") throw new TypeError(`A ${typeof value} is neither JSON data nor bytes.`);
  if (isBytes(value)) return copy(out, sized(out, at, 0xc4, value.length), value);
  if (value instanceof Extension) {
    const { length } = value.data;
    const fixed = FIXED_EXTENSIONS.indexOf(length);
    const end = fixed < 0 ? sized(out, at, 0xc7, length) : header(out, at, 0xd4 + fixed);
    return copy(out, header(out, end, value.type), value.data);
  }
  if (Array.isArray(value)) {
    let end = counted(out, at, 0x90, 0xdc, value.length);
    for (const item of value) end = write(out, end, item);
    return end;
  }
  const fields = value as Record<string, unknown>;
  const keys = Object.keys(fields);
  let count = 0;
  for (const key of keys) if (fields[key] !== undefined) count++;
  let end = counted(out, at, 0x80, 0xde, count);
  for (const key of keys) if (fields[key] !== undefined) end = write(out, writeText(out, end, key), fields[key]);
  return end;
}

function writeText(out: Uint8Array, at: number, text: string): number {
  let ascii = 0;
  if (text.length < 32) {
    for (; ascii < text.length && text.charCodeAt(ascii) < 0x80; ascii++) out[at + 1 + ascii] = text.charCodeAt(ascii);
    if (ascii === text.length) return header(out, at, 0xa0 + ascii) + ascii;
  }
  const bytes = toUtf8(text);
  return copy(
    out,
    bytes.length < 32 ? header(out, at, 0xa0 + bytes.length) : sized(out, at, 0xd9, bytes.length),
    bytes,
  );
}

function writeNumber(out: Uint8Array, at: number, value: number): number {
  if (!Number.isSafeInteger(value)) {
    float.setFloat64(0, value);
    return copy(out, header(out, at, 0xcb), floatBytes);
  }
  if (value >= -32 && value < 0x80) return header(out, at, value);
  // A negative number needs one more bit, for its sign.
  const range = value < 0 ? -2 * value - 1 : value;
  const widthIndex = range < 2 ** 8 ? 0 : range < 2 ** 16 ? 1 : range < 2 ** 32 ? 2 : 3;
  return header(out, at, (value < 0 ? 0xd0 : 0xcc) + widthIndex, 1 << widthIndex, value);
}

/** Writes a type byte and then `value` in `width` bytes, big-endian. */
function header(out: Uint8Array, at: number, type: number, width = 0, value = 0): number {
  out[at] = type;
  for (let i = width, rest = value; i > 0; i--, rest = Math.floor(rest / 256)) out[at + i] = rest;
  return at + 1 + width;
}

/** Writes the header of a type that has forms for 8, 16 and 32-bit lengths. `type` is that of the first. */
function sized(out: Uint8Array, at: number, type: number, length: number): number {
  const widthIndex = length < 2 ** 8 ? 0 : length < 2 ** 16 ? 1 : 2;
  return header(out, at, type + widthIndex, 1 << widthIndex, length);
}

/** Writes the header of an array or a map, given its type byte for under 16 items and for a 16-bit count. */
function counted(out: Uint8Array, at: number, small: number, type: number, count: number): number {
  if (count < 16) return header(out, at, small + count);
  return count < 2 ** 16 ? header(out, at, type, 2, count) : header(out, at, type + 1, 4, count);
}

function copy(out: Uint8Array, at: number, bytes: Uint8Array): number {
  out.set(bytes, at);
  return at + bytes.length;
}
