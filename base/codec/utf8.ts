const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** The UTF-8 of well-formed text. */
export function toUtf8(text: string): Uint8Array {
  // Buffer takes small results from a pool, which is several times quicker than allocating each.
  return globalThis.Buffer?.from(text) ?? encoder.encode(text);
}

/** The text of `bytes`, a leading U+FEFF included, or `undefined` if they are not UTF-8. */
export function fromUtf8(bytes: Uint8Array): string | undefined {
  // A decoder with `fatal: true` would throw, which is too slow for a message that holds a million invalid strings.
  const text = decoder.decode(bytes);
  return text.includes("\ufffd") && !isUtf8(bytes, 0, bytes.length) ? undefined : text;
}

/** Whether the bytes from `start` up to `end` are well-formed UTF-8. */
export function isUtf8(bytes: Uint8Array, start: number, end: number): boolean {
  for (let at = start; at < end; ) {
    const lead = bytes[at++] as number;
    if (lead < 0x80) continue;
    const stop = at + (lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3);
    if (lead < 0xc2 || lead > 0xf4 || stop > end) return false;
    // The lead bytes E0, ED, F0 and F4 could also start an overlong form, a surrogate or a value beyond U+10FFFF.
    const second = bytes[at] as number;
    if (second < 0xa0 ? lead === 0xe0 : lead === 0xed) return false;
    if (second < 0x90 ? lead === 0xf0 : lead === 0xf4) return false;
    while (at < stop) if (((bytes[at++] as number) & 0xc0) !== 0x80) return false;
  }
  return true;
}
