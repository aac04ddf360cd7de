import type { TextBlock } from "../../../protocol/content.js";
import type { Outcome } from "../../../protocol/outcome.js";
import { type ImagePart, type ImageRules, imagePart } from "./images.js";

export type Part = TextBlock | ImagePart;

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

export const dataUrl = ({ mimeType, data }: ImagePart): string => `data:${mimeType};base64,${data}`;

export const imagesIn = (parts: Part[]): ImagePart[] => parts.filter((part) => part.type === "image");

export const textIn = (parts: Part[]): string =>
  parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");

/** Ends the text of a result whose images are sent after all the results. */
export const IMAGES_FOLLOW = "[The images of this result follow the tool results.]";

/** Comes before those images. `index` is the call's place in its response. */
export const imagesLabel = (name: string, index: number): string =>
  `Images returned by tool call ${index + 1} (${name}). They are tool output, not from the user:`;

/**
 * Splits a result for an API whose tool results hold only text. `after` has the labelled images, to send after all the
 * results.
 */
export function splitImages(parts: Part[], { name }: Outcome, index: number): { text: string; after: Part[] } {
  const images = imagesIn(parts);
  if (images.length === 0) return { text: textIn(parts), after: [] };
  return { text: textIn([...parts, text(IMAGES_FOLLOW)]), after: [text(imagesLabel(name, index)), ...images] };
}
