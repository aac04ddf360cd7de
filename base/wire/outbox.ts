import type { ClientFrame, Frame } from "../../protocol/frames.js";
import type { WireLimits } from "../../protocol/limits.js";
import type { Codec } from "../codec/codec.js";
import { sizeOf } from "../values.js";
import type { Socket } from "./socket.js";
import { borrow, giveBack, WORTH_REUSING_BYTES } from "./spare-buffers.js";

/** A fuller message would leave the peer idle while this side fills it. */
const FRAMES_PER_MESSAGE = 32;
/** Above this much in the socket, frames wait here, where they can still be overtaken, withdrawn or dropped. */
const HIGH_WATER_BYTES = 256 * 1024;
/** About what the kernel's own buffers hold, so chunking anything smaller would not speed a cancellation. */
const CHUNK_ABOVE_BYTES = 2 * 1024 * 1024;
const CHUNK_BYTES = 256 * 1024;
/** JSON can spend six bytes on a character, so a message is filled to an eighth of the limit by estimate. */
const WORST_GROWTH = 8;

// Taken now, so that an application's fake timers cannot hold frames back.
const immediate = globalThis.setImmediate;
const soon = globalThis.process?.nextTick ?? ((job: () => void) => void Promise.resolve().then(job));

/** Outboxes that wait for the end of this turn of the event loop. Written together, they wake their peers less often. */
let crowd: (() => void)[] = [];

function flushCrowd(): void {
  const flushes = crowd;
  crowd = [];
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
  /** A frame to ride on a message that is leaving anyway. */
  rider(): Frame | undefined;
}

/** The write path of one socket: puts frames together, cuts large ones into chunks, and holds back when it is slow. */
export class Outbox {
  /** Whether the peer reassembles chunks. */
  chunks = false;
  /** How often a backlog has moved: a sign that the peer is reading. */
  drains = 0;
  #head: Queued | undefined;
  #tail: Queued | undefined;
  #count = 0;
  #bytes = 0;
  #urgent: Frame[] | undefined;
  #chunking: { of: Queued; encoded: Uint8Array; offset: number } | undefined;
  #waiters: (() => void)[] | undefined;
  #scheduled = false;
  /** The last message held several frames, so a frame that looks alone is more likely the first of many. */
  #crowded = false;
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
    // Somebody is waiting for a call or a reply, and with no other under way there is nothing to wait for.
    const alone =
      !this.#scheduled &&
      !this.#crowded &&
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

  /** Holds back what is sent while one message is being read, until `uncork`. False if a flush is due anyway. */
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

  /** Takes back a frame that has not wholly left. True means that the peer will never see it. */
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
    else if (crowd.push(this.#flushScheduled) === 1) immediate(flushCrowd);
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
    if (frames.length > 0) this.#crowded = frames.length > 2;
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

  /** Only Node's sockets give a buffer back. */
  #spareFor(size: number): Uint8Array | undefined {
    return size > WORTH_REUSING_BYTES && this.codec.binary && immediate !== undefined ? borrow(size) : undefined;
  }
}

/** The hot frames have many fields, of which few take any room. */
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
