import { imageMeta } from "image-meta";

/** The formats that providers take. */
export type ImageType = "image/png" | "image/jpeg" | "image/gif" | "image/webp";

const TYPES: Record<string, ImageType> = { png: "image/png", jpg: "image/jpeg", gif: "image/gif", webp: "image/webp" };

interface ImageHeader {
  type: ImageType;
  width: number;
  height: number;
}

/** An image's real type and size, if providers take its format. They refuse an image whose declared type is wrong. */
export function readImageHeader(bytes: Buffer): ImageHeader | undefined {
  // The library reports Apple's CgBI variant as a PNG, but standard decoders cannot read it.
  if (bytes.toString("latin1", 12, 16) === "CgBI") return undefined;
  try {
    const { type: format = "", width, height } = imageMeta(bytes);
    const type = TYPES[format];
    return type && { type, width, height };
  } catch {
    // The bytes are not an image, or its header is cut short.
    return undefined;
  }
}
