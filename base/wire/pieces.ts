// What the sender and the receiver of chunks and pieces agree on. docs/reference/protocol.md states the same rules.
import type { ClientFrame, Frame } from "../../protocol/frames.js";
import type { WireLimits } from "../../protocol/limits.js";

export type Piece = ClientFrame<"Piece">;

/** How much of a large frame its receiver has kept from an earlier socket. */
export type Unfinished = NonNullable<ClientFrame<"Reconcile">["unfinished"]>[number];

/** Tiny pieces would cost their receiver more memory than they hold. */
export const MIN_PIECE_BYTES = 1024;
/** The most that is deflated in one go. A smaller block packs worse, since each starts with an empty dictionary. */
export const MAX_BLOCK_BYTES = 256 * 1024;
/** About what the kernel's buffers hold, so cutting up a smaller frame gains nothing on a fast link. */
export const MAX_WHOLE_BYTES = 2 * 1024 * 1024;

/** Bounds the totals of frames that are unfinished side by side, and how much of one frame may be deflated. */
export const roomForPieces = ({ maxValueBytes, maxMessageBytes }: WireLimits): number =>
  maxValueBytes + maxMessageBytes;

/**
 * The longest that a frame can be if its value is within the limits; the value itself is measured after decoding. JSON
 * takes six bytes for a control character, seven where a watcher is sent JSON as text, and up to 20 around an item.
 */
export function longestFrame({ maxValueBytes, maxValueItems, maxMessageBytes }: WireLimits): number {
  return 7 * maxValueBytes + 20 * maxValueItems + maxMessageBytes;
}

export const EMPTY_CHECKSUM = 0x811c9dc5;

/** The 32-bit FNV-1a hash. `before` is the hash of the bytes that precede `data`. */
export function checksum(data: Uint8Array, before = EMPTY_CHECKSUM): number {
  let hash = before | 0;
  for (let index = 0; index < data.length; index++) hash = Math.imul(hash ^ (data[index] as number), 0x01000193);
  return hash >>> 0;
}

export function joinBytes(parts: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

/** `data`, or a copy of it if keeping it would keep a much larger buffer alive. */
export const keepable = (data: Uint8Array): Uint8Array =>
  data.buffer.byteLength > 2 * data.length ? new Uint8Array(data) : data;

/** The call that a reply is for, so that a reply that cannot be joined or decoded fails only that call. */
export function replyAddress(frame: Frame | undefined): Piece["reply"] {
  if (frame?.type !== "ReplyToTool" || frame.ticket === undefined) return undefined;
  const { conversationId, listenerId, callId, ticket } = frame;
  return { conversationId, listenerId, callId, ticket };
}
