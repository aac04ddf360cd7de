import { type Codec, DecodeError } from "./codec.js";
import { DecodeMeter } from "./decode-meter.js";
import { framesOf } from "./decoded.js";
import { readHot } from "./hot-read.js";
import { writeHot } from "./hot-write.js";
import { fromMsgpack } from "./msgpack-read.js";
import { toMsgpack } from "./msgpack-write.js";
import { isPacked, pack, unpack } from "./packed.js";

/** Frames as MessagePack, the default. docs/codecs.md defines the format. */
export const msgpackCodec: Codec = {
  name: "msgpack",
  subprotocol: "toolferry.v1.msgpack",
  binary: true,

  encode(frames, into) {
    const packed = frames.map(pack);
    const message = packed.length === 1 ? packed[0] : packed;
    return (packed[0] === frames[0] ? undefined : writeHot(message, into)) ?? toMsgpack(message);
  },

  decode(message, limits) {
    if (typeof message === "string") throw new DecodeError("the message is text, but msgpack travels as binary");
    const root = readHot(message) ?? fromMsgpack(message, new DecodeMeter(limits));
    const frames: unknown[] = [];
    for (const item of isPacked(root) ? [root] : framesOf(root)) {
      const frame = isPacked(item) ? unpack(item) : item;
      if (frame !== undefined) frames.push(frame);
    }
    return frames;
  },
};
