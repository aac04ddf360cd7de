import type { ClientFrame, Frame } from "../../protocol/frames.js";
import { overLimit, type WireLimits } from "../../protocol/limits.js";
import { problemIn, type Shape } from "../../protocol/shape.js";
import { isRecord } from "../../protocol/value.js";
import { type Codec, DecodeError } from "../codec/codec.js";
import { dropNulls } from "../drop-nulls.js";
import { joinBytes, keepable, longestFrame, MIN_PIECE_BYTES } from "./pieces.js";

type Chunk = ClientFrame<"Chunk">;

/** A message is handled in one go, so this bounds how long it can hold the event loop. */
const MAX_FRAMES = 16_384;

/** How one type of frame is checked. */
export interface FrameCheck {
  shape: Shape;
  /** A quick test for a valid frame. False means "not sure", and the shape then decides. */
  passes(frame: Record<string, unknown>): boolean;
}

export interface InboxOwner<F> {
  /** False once the socket is being closed: the rest of a message is then dropped. */
  readonly open: boolean;
  frame(frame: F): void;
  /**
   * Gets a frame of a known type that is not valid. The owner decides whether one call fails or the connection closes.
   */
  invalid(frame: Record<string, unknown>, problem: string, tooLarge: boolean): void;
}

/** The read path of one socket: decodes messages, joins chunks, and checks each frame against its schema. */
export class Inbox<F extends Frame> {
  #assembly: { first: Chunk; parts: Uint8Array[] | undefined; length: number } | undefined;

  constructor(
    private readonly codec: Codec,
    private readonly checks: ReadonlyMap<unknown, FrameCheck>,
    public limits: WireLimits,
    private readonly owner: InboxOwner<F>,
  ) {}

  /** @throws DecodeError when the message as a whole makes no sense. */
  receive(message: Uint8Array | string, binary: boolean): void {
    if (binary !== this.codec.binary) {
      throw new DecodeError(`${this.codec.subprotocol} takes ${binary ? "text" : "binary"} messages`);
    }
    const frames = this.#decode(message);
    for (const raw of frames) this.#accept(raw, true, frames.length === 1);
  }

  #decode(message: Uint8Array | string): unknown[] {
    const frames = this.codec.decode(message, this.limits);
    if (frames.length > MAX_FRAMES) throw new DecodeError(`a message holds at most ${MAX_FRAMES} frames`, true);
    return frames;
  }

  #accept(raw: unknown, mayBePart: boolean, alone = false): void {
    if (!this.owner.open) return;
    if (!isRecord(raw) || typeof raw.type !== "string") throw new DecodeError("a frame must be an object with a type");
    const check = this.checks.get(raw.type);
    if (!check) return;
    const problem = check.passes(raw) ? undefined : problemIn(check.shape, dropNulls(raw));
    const frame = raw as unknown as F;
    if (problem) this.owner.invalid(raw, `invalid ${raw.type}: ${problem}`, false);
    else if (frame.type !== "Chunk" && frame.type !== "Piece") this.owner.frame(frame);
    else if (!mayBePart) throw new DecodeError("a chunk or a piece cannot hold another");
    else if (frame.type === "Chunk") this.#join(frame);
    // A few bytes can unpack to a whole block, so a message of many pieces could hold the event loop for seconds.
    else if (!alone) throw new DecodeError("a piece must be alone in its message");
    else this.owner.frame(frame);
  }

  #join(chunk: Chunk): void {
    if (chunk.offset === 0) {
      const fits = chunk.total <= longestFrame(this.limits);
      this.#assembly = { first: chunk, parts: fits ? [] : undefined, length: 0 };
      if (!fits) this.refuse(chunk.reply, new DecodeError(overLimit("its size", "maxValueBytes", this.limits), true));
    }
    const assembly = this.#assembly;
    const end = chunk.offset + chunk.data.length;
    if (assembly?.length !== chunk.offset || assembly.first.total !== chunk.total || end > chunk.total) {
      throw new DecodeError("a chunk is out of order");
    }
    // Chunks are kept as they arrive, so that a declared total allocates nothing. Tiny chunks would cost more memory
    // than they hold.
    if (end < chunk.total && chunk.data.length < MIN_PIECE_BYTES)
      throw new DecodeError("only the last chunk may be under 1 KiB");
    assembly.parts?.push(keepable(chunk.data));
    assembly.length = end;
    if (end < chunk.total) return;
    this.#assembly = undefined;
    if (assembly.parts) this.joined(joinBytes(assembly.parts), assembly.first.reply);
  }

  /** Takes a message that came in chunks or pieces. */
  joined(whole: Uint8Array, reply: Chunk["reply"]): void {
    let frames: unknown[] = [];
    try {
      frames = this.#decode(whole);
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      this.refuse(reply, error);
    }
    for (const raw of frames) this.#accept(raw, false);
  }

  /**
   * Fails the call that a message in chunks or pieces replies to.
   * @throws DecodeError if the message is not a reply.
   */
  refuse(reply: Chunk["reply"], error: DecodeError): void {
    if (!reply) throw error;
    this.owner.invalid({ ...reply, type: "ReplyToTool" }, error.message, error.tooLarge);
  }
}
