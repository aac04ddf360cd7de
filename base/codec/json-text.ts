import { overLimit, type WireLimits } from "../../protocol/limits.js";
import { isBytes, isRecord } from "../../protocol/value.js";
import { ValueError } from "../values.js";
import { fromBase64, toBase64 } from "./base64.js";
import { DecodeError } from "./codec.js";
import { DecodeMeter } from "./decode-meter.js";
import { restoreAll, Unreadable } from "./decoded.js";
import { type JsonSpan, MANY_ITEMS, scanJson } from "./json-scan.js";
import { rememberSource, TooManyKeys } from "./large-value.js";
import { substitute } from "./substitute.js";
import { fromUtf8, toUtf8 } from "./utf8.js";

const BYTES_KEY = /^\$+bytes$/;
/** Every character of `$bytes` can also be spelt as an escape, from \u0024 to \u0079. */
const ESCAPED_LETTER = /\\u00[267]/;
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
  return mayHoldBytes(text) ? restoreAll(parse(text), restoreBytes) : parse(text);
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's error quotes the text, which may hold a token and must not reach a log.
    throw new DecodeError("the message holds invalid JSON");
  }
}

function mayHoldBytes(text: string): boolean {
  return text.includes("$bytes") || (text.includes("\\") && ESCAPED_LETTER.test(text));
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
 * Reads a large value that `scanJson` has found in `json`, unless it has too many keys.
 * @throws DecodeError
 */
export function readSpan(json: Uint8Array, span: JsonSpan, meter: DecodeMeter): unknown {
  if (span.keys > meter.keys) return new TooManyKeys(meter.limits);
  const bytes = json.subarray(span.start, span.end);
  const text = textOfJson(bytes);
  if (!span.plain || mayHoldBytes(text)) return fromJsonText(text);
  const value = parse(text) as object;
  rememberSource(value, { span, json: bytes, text });
  return value;
}

/** @throws DecodeError */
export function textOfJson(json: Uint8Array): string {
  const text = fromUtf8(json);
  if (text === undefined) throw new DecodeError("the message is not UTF-8");
  return text;
}

/**
 * Refuses JSON text that would take long to parse, only for `toValue` to refuse it then.
 * @throws ValueError
 */
export function checkJsonCounts(text: string, limits: WireLimits): void {
  if (text.length < 2 * MANY_ITEMS) return;
  // Nesting is left to `toValue`, since it makes arguments invalid rather than too large.
  const meter = new DecodeMeter({ ...limits, maxDepth: Infinity });
  meter.items = limits.maxValueItems;
  let spans: JsonSpan[];
  try {
    spans = scanJson(toUtf8(text), meter, 0);
  } catch {
    throw new ValueError(true, overLimit("its number of items", "maxValueItems", limits));
  }
  if (spans.some(({ keys }) => keys > meter.keys)) throw new ValueError(true, new TooManyKeys(limits).problem);
}
