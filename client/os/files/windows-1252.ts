// Node has no encoder for this, and Node 20's TextDecoder reads it as Latin-1, which loses the quotes and the euro.

/** Bytes 0x80 to 0x9f. The five that are unassigned stand for themselves, so that any byte survives a round trip. */
const ROW = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
const ROW_START = 0x80;

// These are loops because a global `replace` with tens of millions of matches aborts the process.

export function decodeWindows1252(bytes: Buffer): string {
  const wide = Buffer.alloc(bytes.length * 2);
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index] ?? 0;
    const inRow = byte >= ROW_START && byte < ROW_START + ROW.length;
    wide.writeUInt16LE(inRow ? ROW.charCodeAt(byte - ROW_START) : byte, index * 2);
  }
  return wide.toString("utf16le");
}

export function encodeWindows1252(text: string): Buffer {
  const bytes = Buffer.alloc(text.length);
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    bytes[index] = code > 0xff ? ROW_START + ROW.indexOf(text.charAt(index)) : code;
  }
  return bytes;
}

/** The first character that has no byte. */
export function outsideWindows1252(text: string): string | undefined {
  for (const [char] of text.matchAll(/[^\0-\x7f\xa0-\xff]/gu)) if (!ROW.includes(char)) return char;
  return undefined;
}
