import type { Frame } from "../../protocol/frames.js";
import type { WireLimits } from "../../protocol/limits.js";
import type { Codec } from "../codec/codec.js";
import { sizeOf } from "../values.js";
import { CAN_DEFLATE } from "./deflate.js";
import { FrameQueue, type Queued } from "./frame-queue.js";
import { PieceSender } from "./piece-sender.js";
import { MAX_WHOLE_BYTES, replyAddress, type Unfinished } from "./pieces.js";
import type { Socket } from "./socket.js";
import { borrow, giveBack, WORTH_REUSING_BYTES } from "./spare-buffers.js";

/** With more frames in a message, the peer would sit idle while this side fills it. */
const FRAMES_PER_MESSAGE = 32;
/**
 * While the socket buffers more than this, frames wait in the outbox, where they can still be overtaken, withdrawn or
 * dropped.
 */
const HIGH_WATER_BYTES = 256 * 1024;
const CHUNK_BYTES = 256 * 1024;
/** JSON can take six bytes for a character, so a message is filled only to an estimated eighth of `maxMessageBytes`. */
const WORST_GROWTH = 8;
/** A larger frame may go in pieces. This much takes 66 ms at 2 Mbit/s. */
const LARGE_BYTES = 16 * 1024;
/** A large frame is overtaken only once it has waited this long, so on a fast link all frames keep their order. */
const PATIENCE_MS = 200;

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

export interface OutboxOwner {
  /** Whether more frames are likely within this turn of the event loop, and so worth waiting for. */
  readonly busy: boolean;
  /** A frame, such as an acknowledgement, to piggyback on a message that is being sent anyway. */
  rider(): Frame | undefined;
}

/**
 * The write path of one socket: batches frames into messages, applies backpressure, and cuts large frames into pieces
 * or, for a peer without that feature, into chunks.
 */
export class Outbox {
  /** How often the socket has drained, which shows that the peer is reading. */
  drains = 0;
  deflates = false;
  closing = false;
  #takesChunks = false;
  #takesPieces = false;
  #handshakeMs = 0;
  /** Made for the first large frame, so that an idle socket does not pay for it. */
  #pieces: PieceSender | undefined;
  readonly #queue = new FrameQueue();
  #bytes = 0;
  #largeFrames = 0;
  /** The bytes of the large calls and results in the queue, which other frames may overtake. */
  #overtakableBytes = 0;
  #byTicket: Map<string, Queued> | undefined;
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

  /** Whether there is a backlog. */
  get congested(): boolean {
    return this.#draining || this.#bytes > HIGH_WATER_BYTES;
  }

  /** Whether a small frame sent now would have to wait for the backlog. */
  get blocked(): boolean {
    return this.#draining || this.#bytes - this.#overtakableBytes > HIGH_WATER_BYTES;
  }

  /** Puts in force the features that were agreed with the peer, in a handshake whose round trip took this long. */
  agree(features: readonly string[], handshakeMs: number): void {
    this.#handshakeMs = Math.ceil(handshakeMs);
    this.#takesChunks = features.includes("chunks");
    // A test's in-memory network must deliver the same frames whatever the clock says.
    this.#takesPieces = features.includes("pieces") && !this.socket.inMemory;
    this.deflates = CAN_DEFLATE && features.includes("deflate");
  }

  /** Queues a frame behind all others. */
  send(frame: Frame): Queued {
    const size = sizeOfFrame(frame);
    const large = this.#takesPieces && size > Math.min(LARGE_BYTES, this.limits.maxMessageBytes / WORST_GROWTH);
    const largeSince = large ? performance.now() : undefined;
    const queued: Queued = { frame, size, largeSince, next: undefined, withdrawn: false };
    if (this.#closed) return queued;
    this.#queue.push(queued);
    if (large) this.#countLarge(queued, 1);
    this.#bytes += queued.size;
    // A lone call or reply is written at once: someone is waiting for it, and no other frame is likely to join it.
    const alone = !this.#scheduled && !this.#inBurst && isCallOrResult(frame) && !this.owner.busy;
    if ((this.#queue.length % FRAMES_PER_MESSAGE === 0 || alone) && !this.#draining) this.flush();
    else this.#schedule();
    return queued;
  }

  /** Sends a small frame whose order does not matter, ahead of any backlog. */
  sendAhead(frame: Frame): void {
    if (!this.congested && this.#largeFrames === 0) return void this.send(frame);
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
    if (!this.#queue.head && !this.#urgent?.length) return;
    if (this.owner.busy) this.#schedule();
    else this.flush();
  }

  /** Takes back a frame that has not been written in full. True means that the peer will never see it. */
  withdraw(queued: Queued): boolean {
    if (!queued.frame) return queued.withdrawn;
    if (this.#chunking?.of === queued) this.#chunking = undefined;
    this.release(queued);
    queued.withdrawn = true;
    if (this.#pieces && !this.#closed) {
      this.#pieces.abandon(queued);
      this.#schedule();
    }
    return true;
  }

  /** Lets `unsent` find a call's frame for as long as it is in the queue. */
  track(ticket: string, queued: Queued): void {
    if (!queued.frame) return;
    this.#byTicket ??= new Map();
    this.#byTicket.set(ticket, queued);
  }

  unsent(ticket: string): Queued | undefined {
    return this.#byTicket?.get(ticket);
  }

  /** The peer has read this many pieces from the socket. */
  acknowledged(pieces: number): void {
    this.#pieces?.link.acknowledged(pieces);
    if (this.#largeFrames > 0) this.flush();
  }

  /** Notes what the peer has kept of large frames from an earlier socket, so that they go on from there. */
  resume(unfinished: Unfinished[] | undefined): void {
    if (unfinished?.length && this.#takesPieces) this.#sender().resume(unfinished);
  }

  /** Called on each heartbeat. By then, what is to be sent again after a resume has been queued. */
  dropKept(): void {
    if (this.#largeFrames === 0) this.#pieces?.dropKept();
  }

  /** Resolves when the outbox is no longer `blocked`, or the socket is gone. */
  drained(): Promise<void> | undefined {
    if (!this.blocked || this.#closed) return undefined;
    return new Promise((resolve) => {
      this.#waiters ??= [];
      this.#waiters.push(resolve);
    });
  }

  /** Writes what the socket will take. */
  flush(): void {
    if (this.#closed) return;
    for (const frame of this.#urgent?.splice(0) ?? []) this.write(frame);
    while (!this.#draining) {
      const { head } = this.#queue;
      if (this.socket.unsentBytes > (this.closing ? MAX_WHOLE_BYTES : HIGH_WATER_BYTES)) this.#awaitDrain();
      else if (this.#chunking) this.#writeChunk(this.#chunking);
      else if (!head) break;
      else if (!this.#goesInPieces(head)) this.#writeMessage(head);
      else if (!this.#writePiece(head)) break;
    }
    if (!this.blocked) this.#wake();
  }

  /** Writes what the socket will take before it is closed, without waiting for acknowledgements. */
  flushForClose(): void {
    this.closing = true;
    this.flush();
  }

  /** Marks a frame as gone from the queue. */
  release(queued: Queued): void {
    if (queued.largeSince !== undefined) this.#countLarge(queued, -1);
    if (this.#byTicket?.size) {
      const { ticket = "" } = queued.frame as { ticket?: string };
      if (this.#byTicket.get(ticket) === queued) this.#byTicket.delete(ticket);
    }
    queued.frame = undefined;
    this.#bytes -= queued.size;
  }

  encode(frame: Frame): Uint8Array {
    const encoded = this.codec.encode([frame]);
    return typeof encoded === "string" ? new TextEncoder().encode(encoded) : encoded;
  }

  /** Writes a frame past the queue. The socket is given a callback, since it may then mask the bytes in place. */
  write(frame: Frame): void {
    this.socket.send(this.codec.encode([frame]), this.codec.binary, frame.type === "Piece" ? ignore : undefined);
  }

  close(): void {
    this.#closed = true;
    this.#queue.clear();
    this.#chunking = this.#urgent = this.#pieces = this.#byTicket = undefined;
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

  #sender(): PieceSender {
    this.#pieces ??= new PieceSender(this, this.#handshakeMs);
    return this.#pieces;
  }

  #countLarge({ frame, size }: Queued, change: 1 | -1): void {
    this.#largeFrames += change;
    if (frame && isCallOrResult(frame)) this.#overtakableBytes += change * size;
  }

  #goesInPieces(queued: Queued): boolean {
    return queued.largeSince !== undefined && queued.frame !== undefined && this.#sender().takes(queued);
  }

  /** Lets small frames overtake the large frame at the head, or else writes a piece. False if neither can be done now. */
  #writePiece(head: Queued): boolean {
    const ready = this.#queue.overtake(this.closing ? Infinity : performance.now() - PATIENCE_MS);
    return this.#queue.head !== head || this.#sender().writePiece(ready);
  }

  #writeMessage(head: Queued): void {
    const frames: Frame[] = [];
    const most = Math.min(HIGH_WATER_BYTES, this.limits.maxMessageBytes / WORST_GROWTH);
    let room = most;
    while (this.#queue.head && frames.length < FRAMES_PER_MESSAGE) {
      const queued = this.#queue.head;
      const { frame } = queued;
      if (frame && queued.size > room && frames.length > 0) break;
      if (queued !== head && this.#goesInPieces(queued)) break;
      this.#queue.remove(queued);
      if (!frame) continue;
      if (queued.size > room) return this.#writeLarge(queued, frame);
      room -= queued.size;
      frames.push(frame);
      this.release(queued);
    }
    if (frames.length > 0) this.#inBurst = frames.length > 2;
    const rider = this.owner.rider();
    if (rider) frames.push(rider);
    if (frames.length === 0) return;
    const spare = this.#spareFor(most - room);
    this.socket.send(this.codec.encode(frames, spare), this.codec.binary, spare && (() => giveBack(spare)));
  }

  #writeLarge(queued: Queued, frame: Frame): void {
    const most = Math.min(MAX_WHOLE_BYTES, this.limits.maxMessageBytes);
    const spare = queued.size < most ? this.#spareFor(queued.size) : undefined;
    let encoded = this.codec.encode([frame], spare);
    if (typeof encoded === "string" && encoded.length * 3 > most) encoded = new TextEncoder().encode(encoded);
    if (this.#takesChunks && typeof encoded !== "string" && encoded.length > most) {
      this.#chunking = { of: queued, encoded, offset: 0 };
    } else {
      this.release(queued);
      this.socket.send(encoded, this.codec.binary, spare && (() => giveBack(spare)));
    }
  }

  #writeChunk(chunking: { of: Queued; encoded: Uint8Array; offset: number }): void {
    const { of, encoded, offset } = chunking;
    const data = encoded.subarray(offset, offset + Math.min(CHUNK_BYTES, this.limits.maxMessageBytes >> 1));
    const reply = offset === 0 ? replyAddress(of.frame) : undefined;
    chunking.offset += data.length;
    if (chunking.offset === encoded.length) {
      this.#chunking = undefined;
      this.release(of);
    }
    this.write({ type: "Chunk", offset, total: encoded.length, data, reply });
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

const ignore = (): void => {};

const isCallOrResult = ({ type }: Frame): boolean => type === "ToolCallForward" || type === "ReplyToTool";
