/** The formats that providers take. */
export type ImageType = "image/png" | "image/jpeg" | "image/gif" | "image/webp";

interface ImageHeader {
  type: ImageType;
  /** The longer side, in pixels. */
  side: number;
}

/** What an image's own bytes say of it, since a provider refuses one whose declared type is wrong. */
export function readImageHeader(bytes: Buffer): ImageHeader | undefined {
  const has = (at: number, mark: string): boolean => bytes.toString("latin1", at, at + mark.length) === mark;
  const sized = (type: ImageType, ...sides: number[]): ImageHeader => ({ type, side: Math.max(...sides) });
  try {
    if (has(1, "PNG") && has(12, "IHDR")) return sized("image/png", bytes.readUInt32BE(16), bytes.readUInt32BE(20));
    if (has(0, "GIF8")) return sized("image/gif", bytes.readUInt16LE(6), bytes.readUInt16LE(8));
    if (has(0, "\xff\xd8\xff")) return sized("image/jpeg", ...jpegSides(bytes));
    if (has(0, "RIFF") && has(8, "WEBPVP8")) return sized("image/webp", ...webpSides(bytes));
  } catch (error) {
    // The header is cut short.
    if (!(error instanceof RangeError)) throw error;
  }
  return undefined;
}

function jpegSides(bytes: Buffer): number[] {
  for (let at = 2; ; ) {
    const marker = bytes.readUInt8(at + 1);
    // C0 to CF begin a frame, but for three that hold tables.
    const isFrame = marker >> 4 === 0xc && ![0xc4, 0xc8, 0xcc].includes(marker);
    if (isFrame) return [bytes.readUInt16BE(at + 5), bytes.readUInt16BE(at + 7)];
    at += marker === 0xff ? 1 : 2 + bytes.readUInt16BE(at + 2);
  }
}

function webpSides(bytes: Buffer): number[] {
  const form = bytes.toString("latin1", 15, 16);
  if (form === "X") return [bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1];
  if (form !== "L") return [bytes.readUInt16LE(26) & 0x3fff, bytes.readUInt16LE(28) & 0x3fff];
  const bits = bytes.readUInt32LE(21);
  return [(bits & 0x3fff) + 1, ((bits >>> 14) & 0x3fff) + 1];
}
