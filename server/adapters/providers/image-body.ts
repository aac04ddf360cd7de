import { crc32 } from "node:zlib";
import type { ImageType } from "./image-header.js";

/** `damaged`: the file ends early, or a checksum of its pixels is wrong. `animated` is reported only for a GIF. */
export type ImageBody = "still" | "animated" | "damaged";

const READERS: Record<ImageType, (bytes: Buffer) => ImageBody> = {
  "image/png": readPng,
  "image/jpeg": readJpeg,
  "image/gif": readGif,
  "image/webp": (bytes) => (bytes.readUInt32LE(4) + 8 <= bytes.length ? "still" : "damaged"),
};

/** Follows the structure of an image with a valid header to its end, without decoding the pixels. */
export const readImageBody = (bytes: Buffer, type: ImageType): ImageBody => READERS[type](bytes);

/** After the signature, each chunk is a length, a name, data and a checksum. */
function readPng(bytes: Buffer): ImageBody {
  let hasPixels = false;
  for (let at = 8; at + 12 <= bytes.length; ) {
    const name = bytes.toString("latin1", at + 4, at + 8);
    if (name === "IEND") return hasPixels ? "still" : "damaged";
    const checksumAt = at + 8 + bytes.readUInt32BE(at);
    if (checksumAt + 4 > bytes.length) break;
    if (name === "IDAT" && crc32(bytes.subarray(at + 4, checksumAt)) !== bytes.readUInt32BE(checksumAt)) break;
    hasPixels ||= name === "IDAT";
    at = checksumAt + 4;
  }
  return "damaged";
}

const JPEG_START_OF_SCAN = 0xda;
const JPEG_END = Buffer.of(0xff, 0xd9);

/** The segments before the pixels are skipped by their lengths, since a thumbnail among them has its own end marker. */
function readJpeg(bytes: Buffer): ImageBody {
  for (let at = bytes.indexOf(0xff, 2); at >= 0 && at + 4 <= bytes.length; at = bytes.indexOf(0xff, at)) {
    const marker = bytes[at + 1];
    if (marker === JPEG_START_OF_SCAN) return bytes.includes(JPEG_END, at) ? "still" : "damaged";
    // A marker may be padded with more 0xff bytes.
    at += marker === 0xff ? 1 : 2 + bytes.readUInt16BE(at + 2);
  }
  return "damaged";
}

const GIF = { extension: 0x21, frame: 0x2c, end: 0x3b };

/** After the header and palette come extensions and frames. Each ends in pieces that start with their length. */
function readGif(bytes: Buffer): ImageBody {
  const paletteBytes = (flags = 0): number => (flags & 0x80 ? 6 << (flags & 7) : 0);
  let frames = 0;
  let at = 13 + paletteBytes(bytes[10]);
  while (bytes[at] === GIF.extension || bytes[at] === GIF.frame) {
    if (bytes[at] === GIF.frame) frames++;
    at += bytes[at] === GIF.frame ? 11 + paletteBytes(bytes[at + 9]) : 2;
    for (let length = bytes[at++]; length; length = bytes[at++]) at += length;
  }
  if (bytes[at] !== GIF.end || frames === 0) return "damaged";
  return frames > 1 ? "animated" : "still";
}
