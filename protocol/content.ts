import { isBytes } from "./value.js";

/** Text for the model to read. */
export interface TextBlock {
  type: "text";
  text: string;
}

/** An image for the model to look at. */
export interface ImageBlock {
  type: "image";
  /** Such as `image/png`. */
  mimeType: string;
  data: Uint8Array;
}

/** A piece of what the model reads. */
export type Block = TextBlock | ImageBlock;

/** A block or its shorthand: a string stands for a text block, and an image's data may be base64. */
export type BlockInput = string | TextBlock | { type: "image"; mimeType: string; data: Uint8Array | string };

// A symbol cannot come from JSON, so no data is mistaken for content. It is a global symbol so that two copies of this
// package agree on it.
const CONTENT: unique symbol = Symbol.for("toolferry.content");

/** A handler's result made of blocks. See {@link content}. */
export interface Content {
  readonly [CONTENT]: true;
  readonly blocks: Block[];
  readonly output?: unknown;
  /** The same blocks for the model, with `output` as the outcome's `output` for programs. */
  withOutput(output: unknown): Content;
}

/**
 * Wraps text and images as a handler's result.
 * @example
 * run: async () => content("The page now:", { type: "image", mimeType: "image/png", data: png })
 */
export function content(...parts: (BlockInput | readonly BlockInput[])[]): Content {
  const blocks = parts.flat().map(toBlock);
  const wrap = (output?: unknown): Content => ({ [CONTENT]: true, blocks, output, withOutput: wrap });
  return wrap();
}

export function isContent(value: unknown): value is Content {
  return typeof value === "object" && value !== null && CONTENT in value;
}

function toBlock(part: BlockInput): Block {
  if (typeof part === "string") return { type: "text", text: part };
  if (part?.type === "text" && typeof part.text === "string") return { type: "text", text: part.text };
  if (part?.type === "image" && typeof part.mimeType === "string") {
    const data = typeof part.data === "string" ? Uint8Array.from(atob(part.data), (c) => c.charCodeAt(0)) : part.data;
    if (isBytes(data)) return { type: "image", mimeType: part.mimeType, data };
  }
  throw new TypeError('content() takes strings, { type: "text", text } and { type: "image", mimeType, data }.');
}
