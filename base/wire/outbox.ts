import type { ClientFrame, Frame } from "../../protocol/frames.js";
import type { WireLimits } from "../../protocol/limits.js";
import type { Codec } from "../codec/codec.js";
import { sizeOf } from "../values.js";
import type { Socket } from "./socket.js";
import { borrow, giveBack, WORTH_REUSING_BYTES } from "./spare-buffers.js";

/** With more frames in a message, the peer would sit idle while this side fills it. */
const FRAMES_PER_MESSAGE = 32;
/**
 * While the socket buffers more than this, frames wait in the outbox, where they can still be overtaken, withdrawn or
 * dropped.
 */
const HIGH_WATER_BYTES = 256 * 1024;
/** About what the kernel's buffers hold, so chunking a smaller frame would not let a cancellation through sooner. */
const CHUNK_ABOVE_BYTES = 2 * 1024 * 1024;
const CHUNK_BYTES = 256 * 1024;
/** JSON can take six bytes for a character, so a message is filled only to an estimated eighth of `maxMessageBytes`. */
const WORST_GROWTH = 8;

// Captured at load, so that an application's fake timers cannot hold frames back.
const immediate = globalThis.setImmediate;
const soon = globalThis.process?.nextTick ?? ((job: () => void) => void Promise.resolve().then(job));

/**
 * The flushes that wait for the end of this turn of the event loop. Running them together wakes the peers less often.
 */
let pendingFlushes: (() => void)[] = [];

function flushAllPending(): void {
  const flushes = pendingFlushes;
  pendingFlushes = [];
  for (const flush of flushes) flush();
}

/** A frame's place in an outbox. */
export interface Queued {
  frame: Frame | undefined;
  readonly size: number;
  next: Queued | undefined;
  withdrawn: boolean;
}

export interface OutboxOwner {
  /** Whether more frames are likely within this turn of the event loop, and so worth waiting for. */
  readonly busy: boolean;
  /** A frame, such as an acknowledgement, to piggyback on a message that is being sent anyway. */
  rider(): Frame | undefined;
}

/**
 * The write path of one socket: batches frames into messages, cuts large frames into chunks, and applies backpressure.
 */
export class Outbox {
  /** Whether the peer reassembles chunks. */
  chunks = false;
  /** How often the socket has drained, which shows that the peer is reading. */
  drains = 0;
  #head: Queued | undefined;
  #tail: Queued | undefined;
  #count = 0;
  #bytes = 0;
  #urgent: Frame[] | undefined;
  #chunking: { of: Queued; encoded: Uint8Array; offset: number } | undefined;
  #waiters: (() => void)[] | undefined;
  #scheduled = false;
  /** The last message held several frames, so the next frame is probably the first of another burst. */
  #inBurst = false;
  #draining = false;
  #closed = false;

  constructor(
    private readonly socket: Socket,
    private readonly codec: Codec,
    public limits: WireLimits,
    private readonly owner: OutboxOwner,
  ) {}

  get unsentBytes(): number {
    return this.#bytes + this.socket.unsentBytes;
  }

  /** Whether a frame sent now would have to wait. */
  get congested(): boolean {
    return this.#draining || this.#bytes > HIGH_WATER_BYTES;
  }

  /** Queues a frame behind all others. */
  send(frame: Frame): Queued {
    const queued: Queued = { frame, size: sizeOfFrame(frame), next: undefined, withdrawn: false };
    if (this.#closed) return queued;
    if (this.#tail) this.#tail.next = queued;
    else this.#head = queued;
    this.#tail = queued;
    this.#bytes += queued.size;
    // A lone call or reply is written at once: someone is waiting for it, and no other frame is likely to join it.
    const alone =
      !this.#scheduled &&
      !this.#inBurst &&
      (frame.type === "ToolCallForward" || frame.type === "ReplyToTool") &&
      !this.owner.busy;
    if ((++this.#count >= FRAMES_PER_MESSAGE || alone) && !this.#draining) this.flush();
    else this.#schedule();
    return queued;
  }

  /** Sends a small frame whose order does not matter, ahead of any backlog. */
  sendAhead(frame: Frame): void {
    if (!this.congested) return void this.send(frame);
    this.#urgent ??= [];
    this.#urgent.push(frame);
    this.#schedule();
  }

  /**
   * Delays flushing until `uncork`, so that the answers to one message leave together. Returns false, and needs no
   * `uncork`, if a flush is already scheduled.
   */
  cork(): boolean {
    if (this.#scheduled) return false;
    this.#scheduled = true;
    return true;
  }

  uncork(): void {
    this.#scheduled = false;
    if (!this.#head && !this.#urgent?.length) return;
    if (this.owner.busy) this.#schedule();
    else this.flush();
  }

  /** Takes back a frame that has not been written in full. True means that the peer will never see it. */
  withdraw(queued: Queued): boolean {
    if (!queued.frame) return queued.withdrawn;
    if (this.#chunking?.of === queued) this.#chunking = undefined;
    this.#release(queued);
    queued.withdrawn = true;
    return true;
  }

  /** Resolves when the backlog is gone, or the socket is. */
  drained(): Promise<void> | undefined {
    if (!this.congested || this.#closed) return undefined;
    return new Promise((resolve) => {
      this.#waiters ??= [];
      this.#waiters.push(resolve);
    });
  }

  /** Writes what the socket will take. */
  flush(): void {
    if (this.#closed) return;
    for (const frame of this.#urgent?.splice(0) ?? []) this.#write([frame]);
    while (!this.#draining) {
      if (this.socket.unsentBytes > HIGH_WATER_BYTES) this.#awaitDrain();
      else if (this.#chunking) this.#writeChunk(this.#chunking);
      else if (this.#head) this.#writeMessage();
      else return this.#wake();
    }
  }

  close(): void {
    this.#closed = true;
    this.#head = this.#tail = this.#chunking = this.#urgent = undefined;
    this.#wake();
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    if (!immediate || !this.owner.busy || this.socket.inMemory) soon(this.#flushScheduled);
    else if (pendingFlushes.push(this.#flushScheduled) === 1) immediate(flushAllPending);
  }

  readonly #flushScheduled = (): void => {
    this.#scheduled = false;
    this.flush();
  };

  #awaitDrain(): void {
    this.#draining = true;
    this.socket.whenDrained(() => {
      this.#draining = false;
      this.drains++;
      this.flush();
    });
  }

  #wake(): void {
    for (const wake of this.#waiters?.splice(0) ?? []) wake();
  }

  #writeMessage(): void {
    const frames: Frame[] = [];
    const most = Math.min(HIGH_WATER_BYTES, this.limits.maxMessageBytes / WORST_GROWTH);
    let room = most;
    while (this.#head && frames.length < FRAMES_PER_MESSAGE) {
      const queued = this.#head;
      const { frame } = queued;
      if (frame && queued.size > room && frames.length > 0) break;
      this.#head = queued.next;
      queued.next = undefined;
      if (!this.#head) this.#tail = undefined;
      this.#count--;
      if (!frame) continue;
      if (queued.size > room) return this.#writeLarge(queued, frame);
      room -= queued.size;
      frames.push(frame);
      this.#release(queued);
    }
    if (frames.length > 0) this.#inBurst = frames.length > 2;
    const rider = this.owner.rider();
    if (rider) frames.push(rider);
    if (frames.length > 0) this.#write(frames, most - room);
  }

  #writeLarge(queued: Queued, frame: Frame): void {
    const most = Math.min(CHUNK_ABOVE_BYTES, this.limits.maxMessageBytes);
    const spare = queued.size < most ? this.#spareFor(queued.size) : undefined;
    let encoded = this.codec.encode([frame], spare);
    if (typeof encoded === "string" && encoded.length * 3 > most) encoded = new TextEncoder().encode(encoded);
    if (this.chunks && typeof encoded !== "string" && encoded.length > most) {
      this.#chunking = { of: queued, encoded, offset: 0 };
    } else {
      this.#release(queued);
      this.socket.send(encoded, this.codec.binary, spare && (() => giveBack(spare)));
    }
  }

  #writeChunk(chunking: { of: Queued; encoded: Uint8Array; offset: number }): void {
    const { of, encoded, offset } = chunking;
    const data = encoded.subarray(offset, offset + Math.min(CHUNK_BYTES, this.limits.maxMessageBytes >> 1));
    const reply = offset === 0 && of.frame?.type === "ReplyToTool" ? addressOf(of.frame) : undefined;
    chunking.offset += data.length;
    if (chunking.offset === encoded.length) {
      this.#chunking = undefined;
      this.#release(of);
    }
    this.#write([{ type: "Chunk", offset, total: encoded.length, data, reply }]);
  }

  #release(queued: Queued): void {
    queued.frame = undefined;
    this.#bytes -= queued.size;
  }

  #write(frames: Frame[], size = 0): void {
    const spare = this.#spareFor(size);
    this.socket.send(this.codec.encode(frames, spare), this.codec.binary, spare && (() => giveBack(spare)));
  }

  /** A pooled buffer to encode a large message into. Only in Node, whose sockets say when the buffer is free again. */
  #spareFor(size: number): Uint8Array | undefined {
    return size > WORTH_REUSING_BYTES && this.codec.binary && immediate !== undefined ? borrow(size) : undefined;
  }
}

/**
 * Estimates a frame's size. Calls and replies are frequent, so only their few fields that can be large are measured.
 */
function sizeOfFrame(frame: Frame): number {
  if (frame.type === "ToolCallForward" && frame.terms === undefined) {
    const ids =
      frame.conversationId.length + frame.callId.length + (frame.turnId?.length ?? 0) + (frame.childId?.length ?? 0);
    return 200 + ids + sizeOf(frame.args);
  }
  if (frame.type !== "ReplyToTool" || frame.content || frame.error) return sizeOf(frame);
  return 100 + frame.conversationId.length + frame.callId.length + sizeOf(frame.output);
}

function addressOf({ conversationId, listenerId, callId, ticket }: ClientFrame<"ReplyToTool">) {
  return ticket === undefined ? undefined : { conversationId, listenerId, callId, ticket };
}
