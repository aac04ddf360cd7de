import { Encoder, ExtData, type ExtensionCodecType } from "@msgpack/msgpack";
import { isBytes } from "../../protocol/value.js";
import { toJsonText } from "./json-text.js";
import { EncodedValue } from "./large-value.js";
import { EXT_JSON, EXT_TEXT, LONG_TEXT } from "./msgpack-extensions.js";
import { substitute } from "./substitute.js";
import { toUtf8 } from "./utf8.js";

/** A larger message gets its own encoder, so that the shared encoder never holds much memory. */
const MAX_SHARED_BYTES = 32 * 1024;
/** The most bytes that a number, or the header of any other value, takes. */
const MAX_HEADER_BYTES = 9;

const extensionCodec: ExtensionCodecType<undefined> = {
  tryToEncode: (object) => (object instanceof ExtData ? object : null),
  decode: () => undefined,
};
// `toValue` has bounded the depth already.
const options = { extensionCodec, ignoreUndefined: true, maxDepth: Number.POSITIVE_INFINITY };
const shared = new Encoder(options);

/** An upper bound on the encoded size of the current message, added up by `prepare`. */
let size = 0;

/** JSON data plus bytes, as msgpack. */
export function toMsgpack(value: unknown): Uint8Array {
  size = 0;
  const prepared = prepare(value);
  // The encoder's buffer is sized beforehand and returned without a copy, so large bytes are copied only once.
  if (size > MAX_SHARED_BYTES) return new Encoder({ ...options, initialBufferSize: size }).encodeSharedRef(prepared);
  const bytes = shared.encodeSharedRef(prepared);
  const copy = globalThis.Buffer?.allocUnsafe(bytes.length) ?? new Uint8Array(bytes.length);
  copy.set(bytes);
  return copy;
}

/** Replaces with extension types the values that the library would write wrongly or slowly. */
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

function extension(type: number, data: string | Uint8Array): ExtData {
  const bytes = typeof data === "string" ? toUtf8(data) : data;
  size += bytes.length;
  return new ExtData(type, bytes);
}
