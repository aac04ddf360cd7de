import type { Codec, CodecName } from "./codec.js";
import { jsonCodec } from "./json.js";
import { msgpackCodec } from "./msgpack.js";

/** The codecs by name, the preferred one first. */
export const codecs: Record<CodecName, Codec> = { msgpack: msgpackCodec, json: jsonCodec };
