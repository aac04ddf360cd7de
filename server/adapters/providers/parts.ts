import type { ImageBlock, TextBlock } from "../../../protocol/content.js";
import type { Outcome } from "../../../protocol/outcome.js";
import { type ImageType, readImageHeader } from "./image-header.js";

/** An image that the provider takes. */
export interface ImagePart {
  type: "image";
  mimeType: ImageType;
  /** base64. */
  data: string;
}

export type Part = TextBlock | ImagePart;

export interface ImageRules {
  gif: boolean;
  maxBytes: number;
  maxSide?: number;
}

const MiB = 1024 * 1024;

export const IMAGE_RULES = {
  // Anthropic's limit of 5 MiB applies to the base64 text.
  anthropic: { gif: true, maxBytes: 3.75 * MiB, maxSide: 8000 },
  openai: { gif: true, maxBytes: 15 * MiB },
  gemini: { gif: false, maxBytes: 7_000_000 },
} satisfies Record<string, ImageRules>;

const text = (words: string): TextBlock => ({ type: "text", text: words });

/**
 * An outcome's content as a provider takes it: never empty, and with a note in place of any image that the provider
 * would refuse. A refused result would stay in the history, and fail every later request too.
 */
export function partsOf({ content }: Outcome, rules: ImageRules): Part[] {
  const parts = content.flatMap((block) => {
    if (block.type === "image") return imagePart(block, rules);
    return block.text.trim() === "" ? [] : text(block.text.toWellFormed());
  });
  return parts.length > 0 ? parts : [text("(no output)")];
}

function imagePart({ data }: ImageBlock, { gif, maxBytes, maxSide = Infinity }: ImageRules): Part {
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  const header = readImageHeader(bytes);
  const leftOut = (why: string): Part => text(`[An image is left out: ${why}.]`);
  if (!header || (header.type === "image/gif" && !gif))
    return leftOut(`it is not a PNG, JPEG${gif ? ", GIF" : ""} or WebP`);
  if (bytes.length > maxBytes) return leftOut(`it has ${bytes.length} bytes, and the model takes ${maxBytes}`);
  if (header.side > maxSide) return leftOut(`it has a side of ${header.side} pixels, and the model takes ${maxSide}`);
  return { type: "image", mimeType: header.type, data: bytes.toString("base64") };
}

export const imagesIn = (parts: Part[]): ImagePart[] => parts.filter((part) => part.type === "image");

export const textIn = (parts: Part[]): string =>
  parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");

/**
 * Splits a result for an API whose tool results hold only text. `after` has the labelled images, to send after all the
 * results.
 */
export function splitImages(parts: Part[], { name }: Outcome, index: number): { text: string; after: Part[] } {
  const images = imagesIn(parts);
  if (images.length === 0) return { text: textIn(parts), after: [] };
  const label = `Images returned by tool call ${index + 1} (${name}). They are tool output, not from the user:`;
  const pointer = text("[The images of this result follow the tool results.]");
  return { text: textIn([...parts, pointer]), after: [text(label), ...images] };
}
