import { type Codec, DecodeError } from "./codec.js";
import { DecodeMeter } from "./decode-meter.js";
import { framesOf } from "./decoded.js";
import { fromJsonText, scanJson, toJsonText } from "./json-text.js";
import { fromUtf8 } from "./utf8.js";

/** Frames as JSON text, for other languages and for debugging. docs/codecs.md defines the format. */
export const jsonCodec: Codec = {
  name: "json",
  subprotocol: "toolferry.v1.json",
  binary: false,

  encode: (frames) => toJsonText(frames.length === 1 ? frames[0] : frames),

  decode(message, limits) {
    const text = typeof message === "string" ? message : fromUtf8(message);
    if (text === undefined) throw new DecodeError("the message is not UTF-8");
    const meter = new DecodeMeter(limits);
    // A level or an item takes at least two characters, so a short message cannot be over the meter's bounds.
    if (text.length > 2 * Math.min(meter.depth, meter.items)) scanJson(text, meter);
    return framesOf(fromJsonText(text));
  },
};
