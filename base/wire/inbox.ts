import * as z from "zod/mini";
import type { ClientFrame, Frame } from "../../protocol/frames.js";
import { overLimit, type WireLimits } from "../../protocol/limits.js";
import { isRecord } from "../../protocol/value.js";
import { type Codec, DecodeError } from "../codec/codec.js";
import { dropNulls, problemWith } from "../problem.js";
import { isPlainForward } from "./plain-forward.js";

type Chunk = ClientFrame<"Chunk">;

/** A message is handled in one go, so this bounds how long it can hold the event loop. */
const MAX_FRAMES = 16_384;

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
    private readonly schemas: ReadonlyMap<unknown, z.core.$ZodType>,
    public limits: WireLimits,
    private readonly owner: InboxOwner<F>,
  ) {}

  /** @throws DecodeError when the message as a whole makes no sense. */
  receive(message: Uint8Array | string, binary: boolean): void {
    if (binary !== this.codec.binary) {
      throw new DecodeError(`${this.codec.subprotocol} takes ${binary ? "text" : "binary"} messages`);
    }
    for (const raw of this.#decode(message)) this.#accept(raw, true);
  }

  #decode(message: Uint8Array | string): unknown[] {
    const frames = this.codec.decode(message, this.limits);
    if (frames.length > MAX_FRAMES) throw new DecodeError(`a message holds at most ${MAX_FRAMES} frames`, true);
    return frames;
  }

  #accept(raw: unknown, mayBeChunk: boolean): void {
    if (!this.owner.open) return;
    if (!isRecord(raw) || typeof raw.type !== "string") throw new DecodeError("a frame must be an object with a type");
    const schema = this.schemas.get(raw.type);
    if (!schema) return;
    const problem = isPlainForward(raw) || z.validate(schema, raw) ? undefined : problemWith(schema, dropNulls(raw));
    const frame = raw as unknown as F;
    if (problem) this.owner.invalid(raw, `invalid ${raw.type}: ${problem}`, false);
    else if (frame.type !== "Chunk") this.owner.frame(frame);
    else if (mayBeChunk) this.#join(frame);
    else throw new DecodeError("a chunk cannot hold another");
  }

  #join(chunk: Chunk): void {
    if (chunk.offset === 0) {
      const fits = chunk.total <= longestFrame(this.limits);
      this.#assembly = { first: chunk, parts: fits ? [] : undefined, length: 0 };
      if (!fits) this.#refuse(chunk, new DecodeError(overLimit("its size", "maxValueBytes", this.limits), true));
    }
    const assembly = this.#assembly;
    const end = chunk.offset + chunk.data.length;
    if (assembly?.length !== chunk.offset || assembly.first.total !== chunk.total || end > chunk.total) {
      throw new DecodeError("a chunk is out of order");
    }
    // Chunks are kept as they arrive, so that a declared total allocates nothing. Tiny chunks would cost more memory
    // than they hold.
    if (end < chunk.total && chunk.data.length < 1024) throw new DecodeError("only the last chunk may be under 1 KiB");
    const shared = chunk.data.buffer.byteLength > 2 * chunk.data.length;
    assembly.parts?.push(shared ? chunk.data.slice() : chunk.data);
    assembly.length = end;
    if (end < chunk.total) return;
    this.#assembly = undefined;
    if (assembly.parts) this.#open(assembly.first, assembly.parts);
  }

  #open(first: Chunk, parts: Uint8Array[]): void {
    const whole = new Uint8Array(first.total);
    let offset = 0;
    for (const part of parts) {
      whole.set(part, offset);
      offset += part.length;
    }
    let frames: unknown[] = [];
    try {
      frames = this.#decode(whole);
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      this.#refuse(first, error);
    }
    for (const raw of frames) this.#accept(raw, false);
  }

  #refuse(first: Chunk, error: DecodeError): void {
    if (!first.reply) throw error;
    this.owner.invalid({ ...first.reply, type: "ReplyToTool" }, error.message, error.tooLarge);
  }
}

/**
 * The longest that a frame can be if its value is within the limits; the value itself is measured after decoding. JSON
 * takes six bytes for a control character, seven where a watcher is sent JSON as text, and up to 20 around an item.
 */
function longestFrame({ maxValueBytes, maxValueItems, maxMessageBytes }: WireLimits): number {
  return 7 * maxValueBytes + 20 * maxValueItems + maxMessageBytes;
}
