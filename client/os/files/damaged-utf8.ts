import { isUtf8 } from "node:buffer";

// UTF-8 with stray bytes, as when a Latin-1 line was pasted in. Each stray byte is decoded to a lone surrogate, which
// no valid UTF-8 yields, and so it can be written back as it was.
const STRAY_BASE = 0xdc00;
const STRAY = /([\udc80-\udcff])/u;

/** Stray bytes are slow to decode. A file with more is read as legacy text, which keeps its bytes just as well. */
export const MAX_STRAYS = 10_000;

const REPLACEMENT = Buffer.from("\ufffd");

/** How many characters beyond ASCII decode as UTF-8, how many of those take over two bytes, and how many places fail. */
export function countUtf8(bytes: Buffer): { valid: number; long: number; strays: number } {
  const text = bytes.toString();
  let valid = 0;
  let long = 0;
  let strays = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === 0xfffd) strays++;
    else if (code >= 0x80) valid++;
    if (code >= 0x800 && code !== 0xfffd) long++;
  }
  // A replacement character that the file itself holds is valid UTF-8.
  for (let at = bytes.indexOf(REPLACEMENT); at !== -1; at = bytes.indexOf(REPLACEMENT, at + 1)) {
    strays--;
    valid++;
    long++;
  }
  return { valid, long, strays };
}

/** Tells UTF-8 with stray bytes from legacy text, in which most non-ASCII characters fail to decode as UTF-8. */
export function isMostlyUtf8(bytes: Buffer): boolean {
  const { valid, strays } = countUtf8(bytes);
  return strays <= valid;
}

export function decodeDamagedUtf8(bytes: Buffer): string {
  let text = "";
  let start = 0;
  // The bytes are checked in spans of about 1 KiB. Only an invalid span is walked character by character.
  for (let at = 0, slowUntil = 0; at < bytes.length; ) {
    if (at >= slowUntil) {
      slowUntil = spanEnd(bytes, at);
      if (isUtf8(bytes.subarray(at, slowUntil))) at = slowUntil;
      continue;
    }
    const byte = bytes.readUInt8(at);
    const length = byte < 0x80 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
    if (length === 1 || isUtf8(bytes.subarray(at, at + length))) at += length;
    else {
      text += bytes.toString("utf8", start, at) + String.fromCharCode(STRAY_BASE + byte);
      start = ++at;
    }
  }
  return text + bytes.toString("utf8", start);
}

/** The end of the span that begins at `start`, moved forward so as not to split a character. */
function spanEnd(bytes: Buffer, start: number): number {
  let end = Math.min(start + 1024, bytes.length);
  while (((bytes[end] ?? 0) & 0xc0) === 0x80) end++;
  return end;
}

export function encodeDamagedUtf8(text: string): Buffer {
  const bytes = Buffer.alloc(Buffer.byteLength(text));
  let at = 0;
  for (const [index, part] of text.split(STRAY).entries()) {
    if (index % 2 === 0) at += bytes.write(part, at);
    else at = bytes.writeUInt8(part.charCodeAt(0) - STRAY_BASE, at);
  }
  return bytes.subarray(0, at);
}
