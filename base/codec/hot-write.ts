import { EXT_TEXT, LONG_TEXT } from "./msgpack-extensions.js";

/** Undocumented methods of Node's Buffer. They skip argument checks that cost as much as converting a short string. */
export interface FastBuffer extends Buffer {
  utf8Write(text: string, offset: number): number;
  utf8Slice(start: number, end: number): string;
}

/** The lowest value that `maxDepth` may be set to. Deeper data is left to `toMsgpack`. */
export const HOT_DEPTH = 8;
/** Free bytes required after each write: enough for a number or any header, and to notice that a string did not fit. */
const MARGIN = 16;

/** Messages are written one after another into a shared slab, which saves an allocation and a copy for each. */
const SLAB_BYTES = 64 * 1024;
const LEAST_ROOM = 16 * 1024;

let slab = globalThis.Buffer?.allocUnsafeSlow?.(0) as FastBuffer;
const isFast = typeof slab?.utf8Write === "function" && typeof slab.utf8Slice === "function";
export const hasFastBuffer = (): boolean => isFast && globalThis.Buffer !== undefined;

let used = 0;
let out = slab;
let at = 0;

/**
 * The fast path for a message of packed calls or replies: the same bytes as `toMsgpack`, in one pass instead of four.
 * Returns `undefined` for a message that is unusual or does not fit, which `toMsgpack` then writes.
 * This and `readHot` save about a fifth of a call's CPU (`npm run bench -- throughput`).
 */
export function writeHot(message: unknown, into: Uint8Array | undefined): Uint8Array | undefined {
  if (!hasFastBuffer()) return undefined;
  if (slab.length - used < LEAST_ROOM) [slab, used] = [Buffer.allocUnsafeSlow(SLAB_BYTES) as FastBuffer, 0];
  const start = into ? 0 : used;
  out = into ? (Buffer.from(into.buffer, into.byteOffset, into.length) as FastBuffer) : slab;
  at = start;
  const bytes = write(message, -2) ? out.subarray(start, at) : undefined;
  if (bytes && !into) used = at;
  out = slab;
  return bytes;
}

function write(value: unknown, depth: number): boolean {
  if (at + MARGIN > out.length) return false;
  if (typeof value === "string") return writeText(value);
  if (typeof value === "number") return writeNumber(value);
  if (typeof value !== "object" || value === null) {
    out[at++] = value === true ? 0xc3 : value === false ? 0xc2 : 0xc0;
    return true;
  }
  if (depth >= HOT_DEPTH) return false;
  if (Array.isArray(value)) {
    if (value.length < 16) out[at++] = 0x90 + value.length;
    else writeLength(0xdb, value.length, 2);
    for (let i = 0; i < value.length; i++) if (!write(value[i], depth + 1)) return false;
    return true;
  }
  if (ArrayBuffer.isView(value)) return writeBytes(value as Uint8Array);
  const header = at++;
  let size = 0;
  for (const key in value) {
    const item = (value as Record<string, unknown>)[key];
    if (item === undefined) continue;
    if (++size > 15 || key.length >= LONG_TEXT || !write(key, depth) || !write(item, depth + 1)) return false;
  }
  out[header] = 0x80 + size;
  return true;
}

function writeText(text: string): boolean {
  const { length } = text;
  if (at + length + MARGIN > out.length) return false;
  if (length < LONG_TEXT) {
    const bytes = out;
    let to = at;
    let all = 0;
    bytes[to++] = 0xa0 + length;
    for (let i = 0; i < length; i++) {
      const unit = text.charCodeAt(i);
      all |= unit;
      bytes[to++] = unit;
    }
    at = to;
    return all < 0x80;
  }
  if (!text.isWellFormed()) return false;
  // The text is written as if it were ASCII, and moved if its size in bytes needs a longer header.
  const start = at + 2 + widthOf(length);
  const size = out.utf8Write(text, start);
  if (start + size + MARGIN > out.length) return false;
  if (widthOf(size) !== widthOf(length)) out.copyWithin(at + 2 + widthOf(size), start, start + size);
  writeLength(0xc7, size, 1);
  out[at] = EXT_TEXT;
  at += 1 + size;
  return true;
}

function writeBytes(bytes: Uint8Array): boolean {
  if (at + bytes.length + MARGIN > out.length) return false;
  writeLength(0xc4, bytes.length, 1);
  out.set(bytes, at);
  at += bytes.length;
  return true;
}

function writeNumber(value: number): boolean {
  if (value >= -32 && value < 128 && Number.isInteger(value)) out[at++] = value & 0xff;
  else if (value >>> 0 === value) writeLength(0xcc, value, 1);
  else if (Number.isSafeInteger(value)) {
    if (value < 0) return false;
    out[at] = 0xcf;
    at = out.writeUInt32BE(value >>> 0, out.writeUInt32BE(Math.floor(value / 2 ** 32), at + 1));
  } else {
    out[at] = 0xcb;
    at = out.writeDoubleBE(value, at + 1);
  }
  return true;
}

const widthOf = (length: number): number => (length < 0x100 ? 1 : length < 0x10000 ? 2 : 4);

/**
 * Writes a type byte and a length. `first` is the type for a one-byte length; those for two and four bytes follow it.
 */
function writeLength(first: number, length: number, leastWidth: number): void {
  const width = Math.max(leastWidth, widthOf(length));
  out[at++] = first + (width >> 1);
  for (let shift = 8 * (width - 1); shift >= 0; shift -= 8) out[at++] = (length >>> shift) & 0xff;
}
