import { isBytes, isRecord } from "../../protocol/value.js";
import { fromBase64, toBase64 } from "./base64.js";
import { DecodeError } from "./codec.js";
import type { DecodeMeter } from "./decode-meter.js";
import { restoreAll, Unreadable } from "./decoded.js";
import { substitute } from "./substitute.js";

const BYTES_KEY = /^\$+bytes$/;
/** Every character of `$bytes` can also be spelt as an escape, from \u0024 to \u0079. */
const MAY_HOLD_BYTES = /\$bytes|\\u00[267]/;
const MALFORMED_BYTES = new Unreadable("$bytes that is not standard base64");

/** JSON data plus bytes, as JSON text. */
export function toJsonText(value: unknown): string {
  return JSON.stringify(escapeBytes(value));
}

/**
 * The reverse of `toJsonText`. Untrusted text goes through `scanJson` first.
 * @throws DecodeError
 */
export function fromJsonText(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    // The parser's error quotes the text, which may hold a token and must not reach a log.
    throw new DecodeError("the message holds invalid JSON");
  }
  return MAY_HOLD_BYTES.test(text) ? restoreAll(value, restoreBytes) : value;
}

function escapeBytes(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (isBytes(value)) return { $bytes: toBase64(value) };
  if (isRecord(value)) {
    const key = bytesKeyOf(value);
    if (key) return { [`$${key}`]: escapeBytes(value[key]) };
  }
  return substitute(value, escapeBytes);
}

function restoreBytes(value: unknown): unknown {
  if (!isRecord(value)) return value;
  const key = bytesKeyOf(value);
  if (!key) return value;
  const inner = value[key];
  if (key !== "$bytes") return { [key.slice(1)]: inner };
  return (typeof inner === "string" && fromBase64(inner)) || MALFORMED_BYTES;
}

/** The object's only key, if that is `$bytes` or an escape of it. */
function bytesKeyOf(object: Record<string, unknown>): string | undefined {
  let found: string | undefined;
  for (const key in object) {
    if (object[key] === undefined) continue;
    if (found || key[0] !== "$" || !BYTES_KEY.test(key)) return undefined;
    found = key;
  }
  return found;
}

/**
 * Counts the nesting and items of JSON text on `meter` before any value is built. Syntax is left to the parser.
 * @throws DecodeError
 */
export function scanJson(text: string, meter: DecodeMeter): void {
  let depth = 0;
  let opened = false;
  for (let at = 0; at < text.length; at++) {
    const char = text[at] as string;
    if (char <= " ") continue;
    const closes = char === "]" || char === "}";
    // Bytes are one item, as in msgpack, although they are written as an object with a property.
    if (char === "," || (opened && !closes && !text.startsWith('"$bytes":"', at))) meter.spend(1, depth);
    opened = char === "[" || char === "{";
    if (opened) meter.spend(0, ++depth);
    else if (closes) depth--;
    else if (char === '"') at = closingQuote(text, at);
  }
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}
