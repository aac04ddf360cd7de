import { DecodeError } from "./codec.js";
import type { DecodeMeter } from "./decode-meter.js";
import { EXT_TEXT } from "./msgpack-extensions.js";
import { isUtf8 } from "./utf8.js";

/** For the type bytes from 0xc0 to 0xdf: the width of the length that follows, and the other bytes of fixed size. */
// biome-ignore format: eight type bytes a row
const LENGTH_BYTES = [
  0, 0, 0, 0, 1, 2, 4, 1,
  2, 4, 0, 0, 0, 0, 0, 0,
  0, 0, 0, 0, 0, 0, 0, 0,
  0, 1, 2, 4, 2, 4, 2, 4,
];
// biome-ignore format: eight type bytes a row
const FIXED_BYTES = [
  0, 0, 0, 0, 0, 0, 0, 1,
  1, 1, 4, 8, 1, 2, 4, 8,
  1, 2, 4, 8, 2, 3, 5, 9,
  17, 0, 0, 0, 0, 0, 0, 0,
];
const EXT_32 = 0xc9;
const EXT_32_HEADER_BYTES = 6;
const PROTO = "__proto__";

/**
 * Makes a message safe for the msgpack library, which allocates whatever a header declares and misreads some strings.
 * Checks that the message is one whole value within the bounds of `meter`. Returns the message, or a copy in which
 * those strings are `EXT_TEXT`.
 * @throws DecodeError
 */
export function scanMsgpack(bytes: Uint8Array, meter: DecodeMeter): Uint8Array {
  const end = bytes.length;
  /**
   * How many values are still to be read in the innermost array or map. `outer` has the same for the enclosing ones.
   */
  let due = 1;
  const outer: number[] = [];
  let misread: Span[] | undefined;
  let at = 0;
  while (due > 0) {
    if (at >= end) throw cutShort();
    const header = at;
    const type = bytes[at++] as number;
    due--;
    if (type >= 0x80 && type < 0xe0) {
      let length = 0;
      if (type < 0xc0) length = type & (type < 0xa0 ? 0x0f : 0x1f);
      else if (type === 0xc1) throw new DecodeError(`the message is not msgpack (at byte ${header})`);
      else {
        for (let n = LENGTH_BYTES[type - 0xc0] as number; n > 0; n--) length = length * 256 + (bytes[at++] ?? 0);
        at += FIXED_BYTES[type - 0xc0] as number;
      }
      if (at + length > end) throw cutShort();
      if (type < 0xa0 || type >= 0xdc) {
        meter.spend(length, outer.push(due));
        due = type < 0x90 || type >= 0xde ? 2 * length : length;
      } else {
        if ((type < 0xc0 || type >= 0xd9) && wouldBeMisread(bytes, at, length)) {
          misread ??= [];
          misread.push({ header, start: at, length });
        }
        at += length;
      }
    }
    while (due === 0 && outer.length > 0) due = outer.pop() as number;
  }
  if (at < end) throw new DecodeError(`the message goes on after its msgpack value (at byte ${at})`);
  return misread ? withTextExtensions(bytes, misread) : bytes;
}

/** Where a string's header and its UTF-8 are. */
interface Span {
  header: number;
  start: number;
  length: number;
}

function cutShort(): DecodeError {
  return new DecodeError("the message ends in the middle of a msgpack value");
}

/** The library throws on `__proto__`, can drop a leading U+FEFF, and makes up text for invalid UTF-8. */
function wouldBeMisread(bytes: Uint8Array, start: number, length: number): boolean {
  if (length === PROTO.length) {
    let same = 0;
    while (same < length && bytes[start + same] === PROTO.charCodeAt(same)) same++;
    if (same === length) return true;
  }
  if (length >= 3 && bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf) return true;
  return !isUtf8(bytes, start, start + length);
}

function withTextExtensions(bytes: Uint8Array, strings: Span[]): Uint8Array {
  const copy = new Uint8Array(bytes.length + strings.length * EXT_32_HEADER_BYTES);
  const view = new DataView(copy.buffer);
  let from = 0;
  let to = 0;
  for (const { header, start, length } of strings) {
    copy.set(bytes.subarray(from, header), to);
    to += header - from;
    copy[to] = EXT_32;
    view.setUint32(to + 1, length);
    copy[to + 5] = EXT_TEXT;
    to += EXT_32_HEADER_BYTES;
    from = start;
  }
  copy.set(bytes.subarray(from), to);
  return copy.subarray(0, to + bytes.length - from);
}
