import { type FastBuffer, HOT_DEPTH, hasFastBuffer } from "./hot-write.js";
import { EXT_TEXT } from "./msgpack-extensions.js";

/** Far below what a `DecodeMeter` allows any message, so the fast path needs no meter. */
const MAX_ITEMS = 4096;
const NONE = globalThis.Buffer?.alloc?.(0) as FastBuffer;

/**
 * A cache of short strings, by hash. Keys, conversation ids and tool names repeat, and V8 is quicker with a string that
 * it has seen.
 */
const recent: string[] = new Array(512).fill("");

let bytes = NONE;
let at = 0;
let items = 0;

/**
 * The fast path for a message of packed calls or replies: one pass, where scanning and then `fromMsgpack` take
 * two. Returns `undefined` for anything unusual, which `fromMsgpack` then reads or refuses.
 * This and `writeHot` save about a fifth of a call's CPU (`npm run bench -- throughput`).
 */
export function readHot(message: Uint8Array): unknown {
  if (!hasFastBuffer() || !startsWithRow(message)) return undefined;
  bytes = (
    Buffer.isBuffer(message) ? message : Buffer.from(message.buffer, message.byteOffset, message.length)
  ) as FastBuffer;
  at = items = 0;
  const value = read(-2, false);
  bytes = NONE;
  return at === message.length ? value : undefined;
}

function startsWithRow(message: Uint8Array): boolean {
  const first = message[0] ?? 0;
  const next = message[first === 0xdc ? 3 : 1] ?? 0;
  return (first === 0xdc || first >> 4 === 9) && (next >> 4 === 9 || next === 1 || next === 2);
}

/**
 * Reads one value, or returns `undefined` to leave the message to `fromMsgpack`. `repeats` looks a string up in the
 * cache.
 */
function read(depth: number, repeats: boolean): unknown {
  const type = bytes[at++];
  if (type === undefined) return undefined;
  if (type < 0x80) return type;
  if (type < 0x90) return readMap(type - 0x80, depth);
  if (type < 0xa0) return readArray(type - 0x90, depth);
  if (type < 0xc0) return repeats ? readRecent(type - 0xa0) : readText(type - 0xa0);
  if (type >= 0xe0) return type - 0x100;
  if (type <= 0xc3) return type === 0xc0 ? null : type === 0xc1 ? undefined : type === 0xc3;
  if (type <= 0xc6) return readBytes(readLength(type - 0xc4));
  if (type <= 0xc9) {
    const length = readLength(type - 0xc7);
    return bytes[at++] === EXT_TEXT ? readText(length) : undefined;
  }
  if (type >= 0xcc && type <= 0xce) return readLength(type - 0xcc);
  if (type === 0xdc) return readArray(readLength(1), depth);
  if (type !== 0xcb || at + 8 > bytes.length) return undefined;
  at += 8;
  return bytes.readDoubleBE(at - 8);
}

/** If the message ends within the length, `at` is left past the end, which the caller checks for. */
function readLength(widthIndex: number): number {
  let length = 0;
  for (let left = 1 << widthIndex; left > 0; left--) length = length * 256 + (bytes[at++] ?? 0);
  return length;
}

function readArray(length: number, depth: number): unknown {
  items += length;
  if (depth >= HOT_DEPTH || items > MAX_ITEMS) return undefined;
  const array: unknown[] = new Array(length);
  for (let i = 0; i < length; i++) {
    // In a packed frame, positions 2 and 5 are the conversation id and the tool's name.
    const item = read(depth + 1, depth < 0 && (i === 2 || i === 5));
    if (item === undefined) return undefined;
    array[i] = item;
  }
  return array;
}

function readMap(size: number, depth: number): unknown {
  items += size;
  if (depth >= HOT_DEPTH || items > MAX_ITEMS) return undefined;
  const object: Record<string, unknown> = {};
  for (let i = 0; i < size; i++) {
    const type = bytes[at++] ?? 0;
    const key = type >> 5 === 5 ? readRecent(type - 0xa0) : undefined;
    if (key === undefined || key === "__proto__" || !(key.charCodeAt(0) > 0x39)) return undefined;
    const item = read(depth + 1, false);
    if (item === undefined) return undefined;
    object[key] = item;
  }
  return object;
}

function readText(length: number): string | undefined {
  if (at + length > bytes.length) return undefined;
  at += length;
  const text = bytes.utf8Slice(at - length, at);
  // U+FFFD may stand for bytes that are not UTF-8.
  return text.includes("\ufffd") ? undefined : text;
}

function readRecent(length: number): string | undefined {
  const from = bytes;
  const start = at;
  let hash = length;
  for (let i = 0; i < length; i++) hash = (hash * 31 + (from[start + i] ?? 0)) & 511;
  const known = recent[hash] as string;
  let same = known.length === length ? 0 : -1;
  while (same >= 0 && same < length && known.charCodeAt(same) === from[start + same]) same++;
  if (same === length) {
    at += length;
    return known;
  }
  const text = readText(length);
  // The cache compares characters with bytes, so it holds only ASCII.
  if (text?.length === length) recent[hash] = text;
  return text;
}

function readBytes(length: number): Uint8Array | undefined {
  if (at + length > bytes.length) return undefined;
  at += length;
  return new Uint8Array(bytes.buffer, bytes.byteOffset + at - length, length);
}
