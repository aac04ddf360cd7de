// Walking a value with many items costs about as much as parsing it, and a result is checked, turned into the model's
// text and recorded. So the decoder remembers what it measured of such a value, and the JSON that it came from.
import { overLimit, type WireLimits } from "../../protocol/limits.js";
import type { Value } from "../../protocol/value.js";
import { TOO_MANY_KEYS, toValue, ValueError } from "../values.js";
import type { JsonSpan } from "./json-scan.js";
import { fromUtf8 } from "./utf8.js";

interface Source {
  span: JsonSpan;
  json: Uint8Array;
  text: string;
}

const sources = new WeakMap<object, Source>();

const sourceOf = (value: unknown): Source | undefined => sources.get(value as object);

/** For a freshly parsed value that is JSON data throughout, without bytes. */
export function rememberSource(value: object, source: Source): void {
  sources.set(value, source);
}

/** Must be called before the application sees a decoded value, since it may then change the value. */
export function forgetSource(value: unknown): void {
  if (typeof value === "object" && value !== null) sources.delete(value);
}

/**
 * Like `toValue`, for a value that has just been decoded. A large one is neither walked nor copied.
 * @throws ValueError
 */
export function toReceivedValue(value: unknown, limits: WireLimits): Value {
  const span = sourceOf(value)?.span;
  if (!span) return toValue(value, limits);
  const { maxValueItems, maxValueBytes, maxDepth, maxObjectKeys = Infinity } = limits;
  if (span.items > maxValueItems) throw new ValueError(true, overLimit("its number of items", "maxValueItems", limits));
  const fits = span.bytes <= maxValueBytes && span.depth <= maxDepth && span.keys <= maxObjectKeys;
  return fits ? (value as Value) : toValue(value, limits);
}

/** Escapes that `JSON.stringify` does not write, or writes only for a lone surrogate. */
const FOREIGN_ESCAPE = /\\(?:\/|u(?!00[01]))/;

/** The JSON of a large decoded value, without white space or needless escapes. Undefined for any other value. */
export function compactJsonOf(value: unknown): string | undefined {
  const source = sourceOf(value);
  if (!source) return undefined;
  const { span, text } = source;
  return span.compact && !(text.includes("\\") && FOREIGN_ESCAPE.test(text)) ? text : JSON.stringify(value);
}

/** A value as JSON in UTF-8. `toMsgpack` writes it as it is, and `toValue` turns it back into the value. */
export class EncodedValue {
  constructor(readonly json: Uint8Array) {}

  toJSON(): unknown {
    return JSON.parse(fromUtf8(this.json) ?? "");
  }
}

/** A large decoded value as it was received. Undefined for any other value. */
export function encodedFormOf(value: unknown): EncodedValue | undefined {
  const json = sourceOf(value)?.json;
  // A view would keep the whole of a much larger message alive.
  return json && new EncodedValue(json.buffer.byteLength > 1.25 * json.length ? new Uint8Array(json) : json);
}

/** A placeholder for a value that was not built, being over `maxObjectKeys`. Only its own frame fails. */
export class TooManyKeys {
  readonly problem: string;

  constructor(limits: WireLimits) {
    this.problem = overLimit(TOO_MANY_KEYS, "maxObjectKeys", limits);
  }

  toJSON(): never {
    throw new ValueError(true, this.problem);
  }
}
