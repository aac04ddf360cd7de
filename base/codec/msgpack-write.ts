import { Encoder, ExtData, type ExtensionCodecType } from "@msgpack/msgpack";
import { isBytes } from "../../protocol/value.js";
import { toJsonText } from "./json-text.js";
import { EXT_JSON, EXT_TEXT, LONG_TEXT } from "./msgpack-extensions.js";
import { substitute } from "./substitute.js";
import { toUtf8 } from "./utf8.js";

/** A larger message gets an encoder of its own, so that the shared one never holds much memory. */
const MAX_SHARED_BYTES = 32 * 1024;
/** The most that a number, or the header of anything else, takes. */
const MAX_HEADER_BYTES = 9;

const extensionCodec: ExtensionCodecType<undefined> = {
  tryToEncode: (object) => (object instanceof ExtData ? object : null),
  decode: () => undefined,
};
// `toValue` has bounded the depth already.
const options = { extensionCodec, ignoreUndefined: true, maxDepth: Number.POSITIVE_INFINITY };
const shared = new Encoder(options);

/** An upper bound on the bytes of what `prepare` has seen of the current message. */
let size = 0;

/** JSON data plus bytes, as msgpack. */
export function toMsgpack(value: unknown): Uint8Array {
  size = 0;
  const prepared = prepare(value);
  // Sized beforehand and handed over whole, so that large bytes are copied once.
  if (size > MAX_SHARED_BYTES) return new Encoder({ ...options, initialBufferSize: size }).encodeSharedRef(prepared);
  const bytes = shared.encodeSharedRef(prepared);
  const copy = globalThis.Buffer?.allocUnsafe(bytes.length) ?? new Uint8Array(bytes.length);
  copy.set(bytes);
  return copy;
}

/** Puts extensions in the place of what the library would write wrongly or slowly. */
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
  if (!Array.isArray(value)) {
    for (const key in value) {
      if (!key.isWellFormed()) return extension(EXT_JSON, toJsonText(value));
      size += MAX_HEADER_BYTES + 3 * key.length;
    }
  }
  return substitute(value, prepare);
}

function extension(type: number, text: string): ExtData {
  const bytes = toUtf8(text);
  size += bytes.length;
  return new ExtData(type, bytes);
}
