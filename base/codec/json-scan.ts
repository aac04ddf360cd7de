import type { DecodeMeter } from "./decode-meter.js";

/** From this many items on, a value is worth reading apart from its frame, so that it need not be walked again. */
export const MANY_ITEMS = 4096;

/** An array or object of at least `MANY_ITEMS` items, or with too many keys, as it stands in JSON text. */
export interface JsonSpan {
  start: number;
  end: number;
  items: number;
  depth: number;
  /** The most keys in any one of its objects. */
  keys: number;
  /** No less than its size, as `maxValueBytes` counts. */
  bytes: number;
  /** False if it has a number that `toValue` would refuse or change. */
  plain: boolean;
  /** False if it has white space, or a number that JavaScript writes otherwise. */
  compact: boolean;
}

const [QUOTE, COMMA, COLON, BACKSLASH, DOLLAR, MINUS, POINT, ZERO] = [34, 44, 58, 92, 36, 45, 46, 48];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT, SPACE] = [91, 93, 123, 125, 32];
const BYTES_KEY = new TextEncoder().encode('"$bytes":"');
/** Beyond this length, the end of a string is quicker to search for than to loop to. */
const SHORT_STRING = 64;

const emptySpan = (start: number): JsonSpan => ({
  start,
  end: start,
  items: 0,
  depth: 1,
  keys: 0,
  bytes: 0,
  plain: true,
  compact: true,
});

/**
 * Counts the nesting and items of JSON on `meter` before any value is built. Syntax is left to the parser.
 * Returns the large values among those that are inside exactly `level` arrays and objects.
 * @throws DecodeError
 */
export function scanJson(json: Uint8Array, meter: DecodeMeter, level: number): JsonSpan[] {
  const spans: JsonSpan[] = [];
  /** The keys so far of each enclosing array or object. */
  const outerKeys: number[] = [];
  let span = emptySpan(0);
  let keys = 0;
  let items = 0;
  const allowed = meter.items;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at] as number;
    if (byte === QUOTE) {
      const end = closingQuote(json, at);
      span.bytes += end - at - 1;
      at = end;
    } else if (byte === COLON) keys++;
    else if (byte === COMMA) {
      if (++items > allowed) break;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      if (outerKeys.length === level) span = { ...emptySpan(at), items: -items };
      const depth = outerKeys.push(keys);
      keys = 0;
      if (depth - level > span.depth) span.depth = depth - level;
      if (depth > meter.depth) meter.spend(0, depth);
      if (hasItems(json, at + 1)) items++;
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      if (keys > span.keys) span.keys = keys;
      keys = outerKeys.pop() ?? 0;
      if (outerKeys.length !== level) continue;
      span.end = at + 1;
      span.items += items;
      if (span.end > span.start + 1 && (span.items >= MANY_ITEMS || span.keys > meter.keys)) spans.push({ ...span });
      // With unbalanced brackets, the same span must not end twice.
      span = emptySpan(json.length);
    } else if (byte <= SPACE) span.compact = false;
    else if (byte === MINUS || isDigit(byte)) at = scanNumber(json, at, span) - 1;
  }
  meter.spend(items, 0);
  return spans;
}

/** The index of the first byte from `at` on that is not white space. */
export function skipSpace(json: Uint8Array, at: number): number {
  while (at < json.length && (json[at] as number) <= SPACE) at++;
  return at;
}

const isDigit = (byte: number): boolean => byte >= ZERO && byte <= ZERO + 9;

/** Whether the array or object whose contents begin at `from` has a first item. */
function hasItems(json: Uint8Array, from: number): boolean {
  const at = skipSpace(json, from);
  if (json[at] === CLOSE_OBJECT || json[at] === CLOSE_ARRAY) return false;
  // Bytes are one item, as in msgpack, although they are written as an object with a property.
  return json[at + 1] !== DOLLAR || !BYTES_KEY.every((byte, i) => json[at + i] === byte);
}

function closingQuote(json: Uint8Array, opening: number): number {
  let at = opening + 1;
  for (const stop = Math.min(json.length, at + SHORT_STRING); at < stop; at++) {
    if (json[at] === QUOTE) return at;
    if (json[at] === BACKSLASH) at++;
  }
  for (at = json.indexOf(QUOTE, at); at >= 0; at = json.indexOf(QUOTE, at + 1)) {
    let backslashes = 0;
    while (json[at - backslashes - 1] === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return json.length;
}

/** Notes on `span` what is unusual about the number at `start`, and returns where the number ends. */
function scanNumber(json: Uint8Array, start: number, span: JsonSpan): number {
  let fraction = false;
  let exponent = false;
  let end = start + 1;
  for (; end < json.length; end++) {
    const byte = json[end] as number;
    if (isDigit(byte)) continue;
    if (byte === POINT) fraction = true;
    else if ((byte | 32) === 101 || byte === MINUS || byte === 43) exponent = true;
    else break;
  }
  span.bytes += 8;
  const endsInZero = json[end - 1] === ZERO;
  const mayBeMinusZero = endsInZero && json[start] === MINUS && json[start + 1] === ZERO;
  if (fraction && endsInZero && !exponent) span.compact = false;
  // An integer of up to 15 digits is exact, and JavaScript writes no number longer than 25 characters.
  if (span.plain && (exponent || mayBeMinusZero || end - start > (fraction ? 25 : 15))) {
    let text = "";
    for (let at = start; at < end && text.length <= 25; at++) text += String.fromCharCode(json[at] as number);
    const number = Number(text);
    if (String(number) !== text) span.compact = false;
    if (text.length > 25 || !Number.isFinite(number) || Object.is(number, -0)) span.plain = false;
  }
  return end;
}
