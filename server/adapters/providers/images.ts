import type { ImageBlock, TextBlock } from "../../../protocol/content.js";
import { readImageBody } from "./image-body.js";
import { type ImageType, readImageHeader } from "./image-header.js";

/** An image that the provider takes. */
export interface ImagePart {
  type: "image";
  mimeType: ImageType;
  /** base64. */
  data: string;
}

/** The application's own limit on images, besides the provider's. */
export interface ImageOptions {
  /**
   * An image with a longer side, in pixels, becomes a note. Anthropic takes only 2000 once a history holds over 20
   * images.
   */
  maxImageSide?: number;
}

export interface ImageRules {
  gif: "any" | "still" | "none";
  maxBytes: number;
  maxSide?: number;
  /** How many squares of `PATCH_SIDE` pixels may be needed to cover the image. */
  maxPatches?: number;
}

const MiB = 1024 * 1024;
const PATCH_SIDE = 32;

export const IMAGE_RULES = {
  // Anthropic's limit of 5 MiB applies to the base64 text.
  anthropic: { gif: "any", maxBytes: 3.75 * MiB, maxSide: 8000 },
  openai: { gif: "still", maxBytes: 15 * MiB, maxPatches: 30_000 },
  gemini: { gif: "none", maxBytes: 7_000_000 },
} satisfies Record<string, ImageRules>;

/** The rules, with the application's limit on a side if that is the tighter one. */
export function withMaxSide(rules: ImageRules, maxImageSide = Infinity): ImageRules {
  return { ...rules, maxSide: Math.min(rules.maxSide ?? Infinity, maxImageSide) };
}

export const leftOut = (why: string): TextBlock => ({ type: "text", text: `[An image is left out: ${why}.]` });

/** The image under its real type, or a note that says why the provider would refuse it. */
export function imagePart({ data }: ImageBlock, rules: ImageRules): ImagePart | TextBlock {
  const { gif, maxBytes, maxSide = Infinity, maxPatches = Infinity } = rules;
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  const header = readImageHeader(bytes);
  if (!header || (header.type === "image/gif" && gif === "none"))
    return leftOut(`it is not a PNG, JPEG${gif === "none" ? "" : ", GIF"} or WebP`);
  if (bytes.length > maxBytes) return leftOut(`it has ${bytes.length} bytes, and the model takes ${maxBytes}`);
  const { type, width, height } = header;
  const side = Math.max(width, height);
  if (side > maxSide) return leftOut(`it has a side of ${side} pixels, and the model takes ${maxSide}`);
  if (Math.ceil(width / PATCH_SIDE) * Math.ceil(height / PATCH_SIDE) > maxPatches) {
    const square = Math.floor(Math.sqrt(maxPatches)) * PATCH_SIDE;
    return leftOut(`it has ${width} × ${height} pixels, and the model takes the area of ${square} × ${square}`);
  }
  const body = width > 0 && height > 0 ? readImageBody(bytes, type) : "damaged";
  if (body === "damaged") return leftOut("its file is cut off or damaged");
  if (body === "animated" && gif === "still")
    return leftOut("it is an animated GIF, and the model takes only still ones");
  return { type: "image", mimeType: type, data: bytes.toString("base64") };
}
