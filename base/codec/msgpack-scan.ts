import { DecodeError } from "./codec.js";
import type { DecodeMeter } from "./decode-meter.js";
import { msgpackToJson } from "./hot-paths.js";
import { MANY_ITEMS } from "./json-scan.js";
import { EXT_JSON, EXT_TOO_MANY_KEYS } from "./msgpack-extensions.js";

/** For the type bytes from 0xc0 to 0xdf: the width of the length that follows, and the other bytes of fixed size. */
// biome-ignore format: eight type bytes a row
export const LENGTH_BYTES = [
  0, 0, 0, 0, 1, 2, 4, 1,
  2, 4, 0, 0, 0, 0, 0, 0,
  0, 0, 0, 0, 0, 0, 0, 0,
  0, 1, 2, 4, 2, 4, 2, 4,
];
// biome-ignore format: eight type bytes a row
export const FIXED_BYTES = [
  0, 0, 0, 0, 0, 0, 0, 1,
  1, 1, 4, 8, 1, 2, 4, 8,
  1, 2, 4, 8, 2, 3, 5, 9,
  17, 0, 0, 0, 0, 0, 0, 0,
];
const EXT_32 = 0xc9;
const EXT_32_HEADER_BYTES = 6;

/**
 * Checks that the message is one whole value within the bounds of `meter`, so that a reader can trust its headers.
 * Returns the message, or a copy in which large values that are inside exactly `level` arrays and maps are `EXT_JSON`.
 * @throws DecodeError
 */
export function scanMsgpack(bytes: Uint8Array, meter: DecodeMeter, level: number): Uint8Array {
  const end = bytes.length;
  /**
   * How many values are still to be read in the innermost array or map. `outer` has the same for the enclosing ones.
   */
  let due = 1;
  const outer: number[] = [];
  const edits: Edit[] = [];
  /** Of the array or map at `level` that is being read: its start, and the counts before it. */
  let field = { start: 0, itemsLeft: 0, tooManyKeys: false };
  let rewrittenItems = 0;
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
        const isMap = type < 0x90 || type >= 0xde;
        if (outer.length === level) field = { start: header, itemsLeft: meter.items, tooManyKeys: false };
        if (isMap && length > meter.keys) field.tooManyKeys = true;
        meter.spend(length, outer.push(due));
        due = isMap ? 2 * length : length;
      } else at += length;
    }
    while (due === 0 && outer.length > 0) {
      due = outer.pop() as number;
      const items = field.itemsLeft - meter.items;
      if (outer.length !== level || !(items >= MANY_ITEMS || field.tooManyKeys)) continue;
      const rewritten = rewriteField(bytes.subarray(field.start, at), items, field.tooManyKeys);
      if (!rewritten) continue;
      edits.push({ start: field.start, end: at, ...rewritten });
      // The items are counted again when the JSON is read.
      if (!field.tooManyKeys) rewrittenItems += items;
    }
  }
  if (at < end) throw new DecodeError(`the message goes on after its msgpack value (at byte ${at})`);
  meter.items += rewrittenItems;
  return edits.length > 0 ? edited(bytes, edits) : bytes;
}

/** A part of the message, and the extension that takes its place. */
interface Edit {
  start: number;
  end: number;
  type: number;
  data: Uint8Array;
}

function cutShort(): DecodeError {
  return new DecodeError("the message ends in the middle of a msgpack value");
}

/** What takes the place of a frame's field that has many items or too many keys, if anything. */
function rewriteField(field: Uint8Array, items: number, tooManyKeys: boolean): Pick<Edit, "type" | "data"> | undefined {
  if (tooManyKeys) return { type: EXT_TOO_MANY_KEYS, data: field.subarray(0, 0) };
  const data = msgpackToJson(field, items);
  return data && { type: EXT_JSON, data };
}

function edited(bytes: Uint8Array, edits: Edit[]): Uint8Array {
  const growth = edits.reduce(
    (sum, { start, end, data }) => sum + EXT_32_HEADER_BYTES + data.length - (end - start),
    0,
  );
  const copy = new Uint8Array(bytes.length + growth);
  const view = new DataView(copy.buffer);
  let from = 0;
  let to = 0;
  for (const { start, end, type, data } of edits) {
    copy.set(bytes.subarray(from, start), to);
    to += start - from;
    copy[to] = EXT_32;
    view.setUint32(to + 1, data.length);
    copy[to + 5] = type;
    copy.set(data, to + EXT_32_HEADER_BYTES);
    to += EXT_32_HEADER_BYTES + data.length;
    from = end;
  }
  copy.set(bytes.subarray(from), to);
  return copy;
}
