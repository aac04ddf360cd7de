import { Decoder } from "@msgpack/msgpack";
import { isRecord } from "../../protocol/value.js";
import type { DecodeMeter } from "./decode-meter.js";
import { restoreAll, Unreadable } from "./decoded.js";
import { scanJson, skipSpace } from "./json-scan.js";
import { fromJsonText, readSpan } from "./json-text.js";
import { TooManyKeys } from "./large-value.js";
import { EXT_JSON, EXT_TEXT, EXT_TOO_MANY_KEYS } from "./msgpack-extensions.js";
import { scanMsgpack } from "./msgpack-scan.js";
import { fromUtf8, isUtf8 } from "./utf8.js";

const UNKNOWN_EXTENSION = new Unreadable("msgpack timestamp or unknown extension");
const INVALID_TEXT = new Unreadable("string that is not UTF-8");
const INVALID_KEY = new Unreadable("map whose key is not text");

/** A prefix for keys that are unsafe for the library to assign. It is always removed again, so no peer learns it. */
const MASK = `\ud800${Math.random().toString(36)}`;
const INVALID_KEY_NAME = `${MASK}?`;
/** V8 reserves room for every index below such a key: `{ 1023: 0 }` is five bytes on the wire, and 12 KiB in memory. */
const COSTLY_INDEX = /^\d{2,4}$/;

/** Whether any key or string of the current message has been given the `MASK` prefix. */
let masked = false;

const extensionCodec = { tryToEncode: () => null, decode: readExtension };

/**
 * JSON data plus bytes, from msgpack. The bytes may be views of `message`.
 * @param fieldLevel How many arrays and maps are around the fields of a frame, if the message holds frames.
 * @throws DecodeError
 */
export function fromMsgpack(message: Uint8Array, meter: DecodeMeter, fieldLevel = -1): unknown {
  // Decoded bytes are views of the input, and must be plain Uint8Arrays rather than Buffers.
  const bytes = scanMsgpack(new Uint8Array(message.buffer, message.byteOffset, message.length), meter, fieldLevel);
  masked = false;
  // A decoder is cheap to make, and a shared decoder would hold on to its last message.
  const value = new Decoder({ extensionCodec, context: meter, mapKeyConverter: readKey }).decode(bytes);
  return masked ? restoreAll(value, unmask) : value;
}

function readExtension(data: Uint8Array, type: number, meter: DecodeMeter): unknown {
  if (type === EXT_TOO_MANY_KEYS) return new TooManyKeys(meter.limits);
  if (type !== EXT_TEXT && type !== EXT_JSON) return UNKNOWN_EXTENSION;
  const value = type === EXT_JSON ? readJson(data, meter) : (fromUtf8(data) ?? INVALID_TEXT);
  return value === "__proto__" ? mask(value) : value;
}

function readJson(json: Uint8Array, meter: DecodeMeter): unknown {
  const [span] = scanJson(json, meter, 0);
  if (!span || skipSpace(json, 0) < span.start || skipSpace(json, span.end) < json.length) {
    const text = fromUtf8(json);
    return text === undefined ? INVALID_TEXT : fromJsonText(text);
  }
  try {
    return readSpan(json, span, meter);
  } catch (error) {
    if (isUtf8(json, 0, json.length)) throw error;
    return INVALID_TEXT;
  }
}

function readKey(key: unknown): string {
  if (typeof key === "string") return key.charCodeAt(0) <= 0x39 && COSTLY_INDEX.test(key) ? mask(key) : key;
  return Number.isSafeInteger(key) ? readKey(String(key)) : mask("?");
}

function mask(text: string): string {
  masked = true;
  return MASK + text;
}

function unmaskText(text: string): string {
  return text.startsWith(MASK) ? text.slice(MASK.length) : text;
}

function unmask(value: unknown): unknown {
  if (typeof value === "string") return unmaskText(value);
  if (!isRecord(value)) return value;
  const keys = Object.keys(value);
  if (!keys.some((key) => key.startsWith(MASK))) return value;
  if (keys.includes(INVALID_KEY_NAME)) return INVALID_KEY;
  // JSON.parse makes `__proto__` an own property, and stores sparse indexes compactly.
  const object = JSON.parse(`{${keys.map((key) => `${JSON.stringify(unmaskText(key))}:0`).join()}}`);
  for (const key of keys) object[unmaskText(key)] = value[key];
  return object;
}
