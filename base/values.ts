import { describeThrown, ToolferryError } from "../protocol/errors.js";
import { MAX_INFO_BYTES, overLimit, type WireLimits } from "../protocol/limits.js";
import { isBytes, isRecord, type Value } from "../protocol/value.js";

/** Why a value cannot be sent: it is not JSON data or bytes, or it is over a limit. */
export class ValueError extends Error {
  override readonly name = "ValueError";
  /** Keys from the root to the offending part. */
  readonly path: (string | number)[] = [];

  constructor(
    readonly tooLarge: boolean,
    message: string,
  ) {
    super(message);
  }
}

interface Walk {
  limits: WireLimits;
  bytes: number;
  items: number;
  /**
   * Whether strings are measured in UTF-8 bytes. That costs a pass over each, so it is done only near the size limit.
   */
  exact: boolean;
}

const MAX_PATH_SHOWN = 8;
/** V8 keeps a larger object as a dictionary, whose keys are slow to list and which a spread copies no quicker. */
const MAX_FLAT_KEYS = 128;

export const TOO_MANY_KEYS = "the number of keys in one object";

/**
 * Copies `input` into plain data, so that later changes to it alter nothing (bytes are shared, not copied).
 * As in JSON, `toJSON` is used and `undefined` properties are left out; what JSON would lose silently is refused.
 * @throws ValueError
 */
export function toValue(input: unknown, limits: WireLimits): Value {
  const walk: Walk = { limits, bytes: 0, items: 0, exact: false };
  try {
    const value = copy(input, 0, walk);
    if (walk.bytes * 3 > limits.maxValueBytes) copy(value, 0, { limits, bytes: 0, items: 0, exact: true });
    return value;
  } catch (error) {
    if (!(error instanceof ValueError)) throw new ValueError(false, `reading it failed: ${describeThrown(error)}`);
    if (!error.tooLarge && error.path.length > 0) error.message += ` (at ${error.path.join(".").slice(0, 200)})`;
    throw error;
  }
}

const UNLIMITED = { maxMessageBytes: Infinity, maxValueBytes: Infinity, maxValueItems: Infinity, maxDepth: 2000 };

/** Copies data that `toValue` has already accepted, without applying the limits again. */
export const copyValue = (value: unknown): Value => toValue(value, UNLIMITED);

function copy(input: unknown, depth: number, walk: Walk): Value {
  switch (typeof input) {
    case "string":
      count(walk.exact ? utf8Length(input) : input.length, walk);
      return input;
    case "number":
      if (!Number.isFinite(input)) throw new ValueError(false, `${input} is not a JSON number`);
      count(8, walk);
      return input === 0 ? 0 : input;
    case "boolean":
      return input;
    case "undefined":
      return null;
    case "object":
      return input === null ? null : copyObject(input, depth, walk);
    default:
      throw new ValueError(false, `a ${typeof input} is neither JSON data nor bytes`);
  }
}

function copyObject(input: object, depth: number, walk: Walk): Value {
  if (isBytes(input)) {
    count(input.length, walk);
    return input;
  }
  if (depth >= walk.limits.maxDepth) {
    throw new ValueError(false, `it is circular, or ${overLimit("its nesting", "maxDepth", walk.limits)}`);
  }
  const isArray = Array.isArray(input);
  if (!isArray && Object.getPrototypeOf(input) !== Object.prototype) {
    if ("toJSON" in input && typeof input.toJSON === "function") return copy(input.toJSON(), depth + 1, walk);
    const kind = Object.prototype.toString.call(input).slice(8, -1);
    if (kind !== "Object" && kind !== "Module") throw new ValueError(false, `a ${kind} is neither JSON data nor bytes`);
  }
  let key: string | number = 0;
  try {
    if (isArray) {
      countItems(input.length, walk);
      const items: Value[] = [];
      for (; key < input.length; key++) items.push(copy(input[key], depth + 1, walk));
      return items;
    }
    const keys = Object.keys(input);
    if (keys.length > (walk.limits.maxObjectKeys ?? Infinity)) {
      throw new ValueError(true, overLimit(TOO_MANY_KEYS, "maxObjectKeys", walk.limits));
    }
    const flat = keys.length <= MAX_FLAT_KEYS ? copyFlat(input, walk) : undefined;
    if (flat) return flat;
    countItems(keys.length, walk);
    const object: Record<string, Value> = {};
    // Integer keys are listed first. For a key such as "1023", V8 would reserve room for every lower index.
    if ((keys[0]?.charCodeAt(0) ?? 255) <= 57) makeSparse(object);
    for (key of keys) {
      const item = (input as Record<string, unknown>)[key];
      if (item === undefined) continue;
      if (typeof item === "function" && key === "toJSON") return copy(item.call(input), depth + 1, walk);
      count(walk.exact ? utf8Length(key) : key.length, walk);
      setOwn(object, key, copy(item, depth + 1, walk));
    }
    return object;
  } catch (error) {
    if (error instanceof ValueError && depth < MAX_PATH_SHOWN) error.path.unshift(key);
    throw error;
  }
}

/**
 * Copies an object that holds only strings, numbers and booleans, and returns `undefined` for any other. Most arguments
 * and results are such objects, and a spread copies them far quicker than a loop.
 */
function copyFlat(input: object, walk: Walk): Value | undefined {
  if (walk.exact) return undefined;
  let bytes = 0;
  let items = 0;
  for (const key in input) {
    if (key.charCodeAt(0) <= 57 || typeof (input as Record<string, unknown>)[key] === "object") return undefined;
  }
  // Check the copy and not the input, since a getter may return something else each time.
  const object: Record<string, unknown> = { ...input };
  for (const key in object) {
    const item = object[key];
    if (typeof item === "string") bytes += item.length;
    else if (Number.isFinite(item) && !Object.is(item, -0)) bytes += 8;
    else if (typeof item !== "boolean") return undefined;
    bytes += key.length;
    items++;
  }
  count(bytes, walk);
  countItems(items, walk);
  return object as Value;
}

function makeSparse(object: Record<number, Value>): void {
  object[2 ** 29] = 0;
  delete object[2 ** 29];
}

function count(bytes: number, walk: Walk): void {
  walk.bytes += bytes;
  if (walk.bytes > walk.limits.maxValueBytes) {
    throw new ValueError(true, overLimit("its size", "maxValueBytes", walk.limits));
  }
}

function countItems(items: number, walk: Walk): void {
  walk.items += items;
  if (walk.items > walk.limits.maxValueItems) {
    throw new ValueError(true, overLimit("its number of items", "maxValueItems", walk.limits));
  }
}

function utf8Length(text: string): number {
  let bytes = text.length;
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    // Each half of a surrogate pair accounts for two of the pair's four bytes.
    if (unit >= 0x80) bytes += unit < 0x800 || (unit & 0xf800) === 0xd800 ? 1 : 2;
  }
  return bytes;
}

/** Assigns a property as plain data, even when it is called `__proto__`. */
export function setOwn<T>(object: Record<string, T>, key: string, value: T): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

/** Roughly the bytes that plain data takes, for queues and caches that are bounded by size. */
export function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.length + 4;
  if (typeof value !== "object" || value === null) return 8;
  if (ArrayBuffer.isView(value)) return value.byteLength + 4;
  let size = 4;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item);
  else for (const key in value) size += key.length + sizeOf((value as Record<string, unknown>)[key]);
  return size;
}

/** Serialises a value so that equal values give equal text, whatever the order of their keys. */
export function canonical(value: unknown, bytesAsText: (bytes: Uint8Array) => string = String): string {
  if (typeof value === "string") return quoted(value);
  if (isBytes(value)) return `<${bytesAsText(value)}>`;
  if (Array.isArray(value)) return `[${value.map((item) => canonical(item, bytesAsText)).join()}]`;
  if (!isRecord(value)) return JSON.stringify(value) ?? "null";
  let text = "";
  for (const key of Object.keys(value).sort())
    text += `${text && ","}${quoted(key)}:${canonical(value[key], bytesAsText)}`;
  return `{${text}}`;
}

/** Anything but the printable ASCII that JSON leaves as it is. */
const MAY_NEED_ESCAPE = /[^ !#-[\]-~]/;

/** The same as `JSON.stringify`, and several times quicker for a short, plain string. */
function quoted(text: string): string {
  return MAY_NEED_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`;
}

const INFO_LIMITS = { maxMessageBytes: Infinity, maxValueBytes: MAX_INFO_BYTES, maxValueItems: 1000, maxDepth: 16 };

/**
 * Copies a listener's or a device's `info`, or an invitation's `context`.
 * @throws ToolferryError with the code `too_large`.
 */
export function smallValue(what: string, given: unknown): Value | undefined {
  try {
    return given === undefined ? undefined : toValue(given, INFO_LIMITS);
  } catch (error) {
    const code = error instanceof ValueError && error.tooLarge ? "too_large" : "invalid_message";
    const rule = `${what} must be a JSON value of up to ${MAX_INFO_BYTES} bytes and 1000 items`;
    throw new ToolferryError(code, code === "too_large" ? `${rule}.` : `${rule}, but ${describeThrown(error)}.`);
  }
}
