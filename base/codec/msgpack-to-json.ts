import { EXT_TEXT } from "./msgpack-extensions.js";

const [QUOTE, COMMA, COLON, BACKSLASH, DOLLAR, ZERO] = [34, 44, 58, 92, 36, 48];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [91, 93, 123, 125];
/** How JSON writes each ASCII character that it escapes. */
const ESCAPES = Array.from({ length: BACKSLASH + 1 }, (_, code) =>
  JSON.stringify(String.fromCharCode(code)).slice(1, -1),
);
/** The most that one item takes, apart from a string's contents. */
const ITEM_BYTES = 32;
/** Values are walked by recursion, and `maxDepth` is never more than this. */
const MAX_DEPTH = 1000;

/**
 * Rewrites one scanned msgpack value as JSON, which the runtime then parses quicker than `fromMsgpack` builds it,
 * and which is also the text that a model reads. Undefined for a value that is not plain JSON data, or is mostly
 * text, which `fromMsgpack` reads quickly enough.
 */
export function msgpackToJson(bytes: Uint8Array, items: number): Uint8Array | undefined {
  if (bytes.length > 256 * items) return undefined;
  const writer = new JsonWriter(bytes);
  return writer.value(0) ? writer.result : undefined;
}

class JsonWriter {
  readonly #view: DataView;
  #out: Uint8Array;
  #at = 0;
  #to = 0;

  constructor(private readonly bytes: Uint8Array) {
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#out = new Uint8Array(Math.ceil(1.5 * bytes.length));
  }

  get result(): Uint8Array {
    return this.#out.subarray(0, this.#to);
  }

  value(depth: number): boolean {
    if (this.#to + ITEM_BYTES > this.#out.length) this.#grow(ITEM_BYTES);
    const type = this.bytes[this.#at++] as number;
    if (type < 0x80) return this.#count(type);
    if (type < 0x90) return this.#map(type - 0x80, depth);
    if (type < 0xa0) return this.#array(type - 0x90, depth);
    if (type < 0xc0) return this.#string(type - 0xa0);
    if (type >= 0xe0) return this.#number(type - 0x100);
    if (type <= 0xc3) return this.#ascii(type === 0xc0 ? "null" : type === 0xc3 ? "true" : "false");
    if (type >= 0xcc && type <= 0xce) return this.#count(this.#unsigned(type - 0xcc));
    if (type >= 0xde) return this.#map(this.#unsigned(type - 0xdd), depth);
    if (type >= 0xdc) return this.#array(this.#unsigned(type - 0xdb), depth);
    if (type >= 0xd9) return this.#string(this.#unsigned(type - 0xd9));
    if (type >= 0xca && type <= 0xd3) return this.#number(this.#wideNumber(type));
    if (type < 0xc7) return false;
    const length = type >= 0xd4 ? 1 << (type - 0xd4) : this.#unsigned(type - 0xc7);
    return this.bytes[this.#at++] === EXT_TEXT && this.#string(length);
  }

  #array(length: number, depth: number): boolean {
    if (depth >= MAX_DEPTH) return false;
    this.#put(OPEN_ARRAY);
    for (let i = 0; i < length; i++) {
      if (i > 0) this.#put(COMMA);
      if (!this.value(depth + 1)) return false;
    }
    return this.#put(CLOSE_ARRAY);
  }

  #map(size: number, depth: number): boolean {
    if (depth >= MAX_DEPTH) return false;
    this.#put(OPEN_OBJECT);
    for (let i = 0; i < size; i++) {
      if (i > 0) this.#put(COMMA);
      const key = this.#to;
      if (!this.value(depth + 1) || this.#out[key] !== QUOTE) return false;
      // In the JSON codec, a lone key such as `$bytes` has a meaning of its own.
      if (size === 1 && this.#out[key + 1] === DOLLAR && this.#out[this.#to - 2] === 115) return false;
      this.#put(COLON);
      if (!this.value(depth + 1)) return false;
    }
    return this.#put(CLOSE_OBJECT);
  }

  #string(length: number): boolean {
    if (this.#to + length + ITEM_BYTES > this.#out.length) this.#grow(length + ITEM_BYTES);
    const { bytes } = this;
    const end = this.#at + length;
    let out = this.#out;
    let to = this.#to;
    out[to++] = QUOTE;
    for (let at = this.#at; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte >= 0x20 && byte !== QUOTE && byte !== BACKSLASH) out[to++] = byte;
      else {
        this.#to = to;
        if (to + end - at + ITEM_BYTES > out.length) this.#grow(end - at + ITEM_BYTES);
        this.#ascii(ESCAPES[byte] as string);
        out = this.#out;
        to = this.#to;
      }
    }
    out[to++] = QUOTE;
    this.#at = end;
    this.#to = to;
    return true;
  }

  /** Writes an integer from 0 to 2^32 - 1, without making a string of it. */
  #count(count: number): boolean {
    let end = this.#to + 1;
    for (let power = 10; power <= count; power *= 10) end++;
    for (let to = end, rest = count; to > this.#to; ) {
      const tens = (rest / 10) >>> 0;
      this.#out[--to] = ZERO + rest - tens * 10;
      rest = tens;
    }
    this.#to = end;
    return true;
  }

  #number(number: number): boolean {
    return Number.isFinite(number) && this.#ascii(String(number));
  }

  /** Reads an unsigned integer of one, two or four bytes. */
  #unsigned(widthIndex: number): number {
    let number = 0;
    for (let left = 1 << widthIndex; left > 0; left--) number = number * 256 + (this.bytes[this.#at++] as number);
    return number;
  }

  /** Reads a float, a signed integer or a 64-bit unsigned integer. */
  #wideNumber(type: number): number {
    const view = this.#view;
    const at = this.#at;
    this.#at += type === 0xca ? 4 : type < 0xd0 ? 8 : 1 << (type - 0xd0);
    if (type === 0xcb) return view.getFloat64(at);
    if (type === 0xca) return view.getFloat32(at);
    if (type === 0xd0) return view.getInt8(at);
    if (type === 0xd1) return view.getInt16(at);
    if (type === 0xd2) return view.getInt32(at);
    return (type === 0xcf ? view.getUint32(at) : view.getInt32(at)) * 2 ** 32 + view.getUint32(at + 4);
  }

  #ascii(text: string): boolean {
    for (let i = 0; i < text.length; i++) this.#out[this.#to++] = text.charCodeAt(i);
    return true;
  }

  #put(byte: number): boolean {
    if (this.#to === this.#out.length) this.#grow(1);
    this.#out[this.#to++] = byte;
    return true;
  }

  #grow(room: number): void {
    const out = new Uint8Array(2 * (this.#to + room));
    out.set(this.result);
    this.#out = out;
  }
}
