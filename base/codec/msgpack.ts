import type { ClientFrame } from "../../protocol/frames.js";
import { isBytes } from "../../protocol/value.js";
import { type Codec, DecodeError, type RawFrame } from "./codec.js";
import { DecodeMeter } from "./decode-meter.js";
import { framesOf } from "./decoded.js";
import { readHot, writeHot } from "./hot-paths.js";
import { MANY_ITEMS } from "./json-scan.js";
import { toJsonText } from "./json-text.js";
import { EncodedValue } from "./large-value.js";
import { fromMsgpack } from "./msgpack-read.js";
import { toMsgpack } from "./msgpack-write.js";
import { isPacked, pack, unpack } from "./packed.js";
import { toUtf8 } from "./utf8.js";

/** Frames as MessagePack, the default. docs/reference/protocol.md defines the format. */
export const msgpackCodec: Codec = {
  name: "msgpack",
  subprotocol: "toolferry.v1.msgpack",
  binary: true,

  encode(frames, into) {
    const packed = frames.map(pack);
    const hot = packed[0] === frames[0] ? undefined : writeHot(packed.length === 1 ? packed[0] : packed, into);
    if (hot) return hot;
    const rows = frames.map((frame) => pack(withJsonOutput(frame)));
    return toMsgpack(rows.length === 1 ? rows[0] : rows);
  },

  decode(message, limits) {
    if (typeof message === "string") throw new DecodeError("the message is text, but msgpack travels as binary");
    const root = readHot(message) ?? fromMsgpack(message, new DecodeMeter(limits), fieldLevel(message));
    const frames: unknown[] = [];
    for (const item of isPacked(root) ? [root] : framesOf(root)) {
      const frame = isPacked(item) ? unpack(item) : item;
      if (frame !== undefined) frames.push(frame);
    }
    return frames;
  },
};

/** How many arrays and maps are around a frame's fields: two in an array of frames, and otherwise one. */
function fieldLevel(message: Uint8Array): number {
  const isArray = (type = 0): boolean => type >> 4 === 9 || type === 0xdc || type === 0xdd;
  const isMap = (type = 0): boolean => type >> 4 === 8 || type === 0xde || type === 0xdf;
  const [root] = message;
  const first = message[root === 0xdc ? 3 : root === 0xdd ? 5 : 1];
  return isArray(root) && (isArray(first) || isMap(first)) ? 2 : 1;
}

/** A result with many items goes as JSON, which is quicker to write, and which the server needs for the model anyway. */
function withJsonOutput(frame: RawFrame): RawFrame {
  if (frame.type !== "ReplyToTool") return frame;
  const reply = frame as ClientFrame<"ReplyToTool">;
  if (!(jsonItems(reply.output) >= MANY_ITEMS)) return frame;
  return { ...reply, output: new EncodedValue(toUtf8(toJsonText(reply.output))) } as RawFrame;
}

/** The items in a value, or NaN if it holds bytes. */
function jsonItems(value: unknown): number {
  if (typeof value !== "object" || value === null) return 0;
  if (isBytes(value)) return Number.NaN;
  let items = 0;
  for (const item of Array.isArray(value) ? value : Object.values(value)) items += 1 + jsonItems(item);
  return items;
}
