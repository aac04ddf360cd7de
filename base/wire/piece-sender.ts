import type { Frame } from "../../protocol/frames.js";
import { MAX_UNFINISHED_FRAMES, type WireLimits } from "../../protocol/limits.js";
import { deflate } from "./deflate.js";
import type { Queued } from "./frame-queue.js";
import { LinkMeter } from "./link-meter.js";
import { laneOf } from "./overtaking.js";
import {
  checksum,
  MAX_BLOCK_BYTES,
  MAX_WHOLE_BYTES,
  MIN_PIECE_BYTES,
  type Piece,
  replyAddress,
  roomForPieces,
  type Unfinished,
} from "./pieces.js";

/** Only a fast link has a window for pieces this long. Shorter ones slow it down, with an acknowledgement each. */
const MAX_PIECE_BYTES = 1024 * 1024;
/** The first piece to a peer that is near. A slow link cannot carry this much promptly, however short it is. */
const PROBE_BYTES = 4 * 1024;
/** About what a piece's own fields take. */
const PIECE_OVERHEAD_BYTES = 64;
/** A block that deflates to more than this share of its size is sent as it is. */
const WORTHWHILE_RATIO = 0.9;

/** A large frame on its way. */
interface Transfer {
  readonly id: string;
  readonly encoded: Uint8Array;
  /** Whether the receiver counts this frame as unfinished. */
  begun: boolean;
  offset: number;
  /** The block at `offset`, and what is left to send of its deflated form. `rest` is unset while it is being deflated. */
  block: { size: number; rest?: Uint8Array } | undefined;
  /** The bytes before this offset are not worth deflating. */
  plainUntil: number;
}

/** The outbox, as its piece sender sees it. */
interface PieceOutlet {
  readonly limits: WireLimits;
  /** Whether the peer unpacks deflated blocks. */
  readonly deflates: boolean;
  /** The socket is about to close, so there is no time to wait for acknowledgements or compression. */
  readonly closing: boolean;
  encode(frame: Frame): Uint8Array;
  write(frame: Frame): void;
  release(queued: Queued): void;
  flush(): void;
}

/** Sends large frames in acknowledged pieces, deflated if the link is slow, and several frames side by side. */
export class PieceSender {
  readonly link: LinkMeter;
  readonly #transfers = new Map<Queued, Transfer>();
  /** What the receiver has kept from an earlier socket, of frames that have not been taken up again. */
  readonly #kept = new Map<string, Unfinished>();
  #oldestsTurn = false;

  constructor(
    private readonly outlet: PieceOutlet,
    handshakeMs: number,
  ) {
    this.link = new LinkMeter(handshakeMs);
  }

  /** Whether a large frame goes in pieces. On a fast link, cutting it up and joining it would only cost time. */
  takes(queued: Queued): boolean {
    return (
      this.#transfers.has(queued) ||
      this.#kept.size > 0 ||
      queued.size > MAX_WHOLE_BYTES ||
      !this.link.carriesAtOnce(queued.size)
    );
  }

  /**
   * Writes a piece of one of these frames, which are in their queue's order. False if none can be written now. The
   * oldest and the shortest frame take turns, so that neither kind starves the other.
   */
  writePiece(ready: Queued[]): boolean {
    const left = (queued: Queued): number => queued.size - (this.#transfers.get(queued)?.offset ?? 0);
    const [oldest] = ready;
    if (!oldest) return false;
    const shortest = ready.reduce((best, each) => (left(each) < left(best) ? each : best));
    const inTurn = this.#oldestsTurn ? [oldest, shortest] : [shortest, oldest];
    // If there is no room to begin either, those that have begun must finish first.
    const begun = ready.filter((queued) => this.#transfers.get(queued)?.begun);
    if (![...inTurn, ...begun].some((queued) => this.#advance(queued))) return false;
    this.#oldestsTurn = !this.#oldestsTurn;
    return true;
  }

  /** Stops sending a frame, and lets the receiver free what it has of it. */
  abandon(queued: Queued): void {
    const transfer = this.#transfers.get(queued);
    this.#transfers.delete(queued);
    if (transfer?.begun) this.#drop(transfer.id);
  }

  resume(unfinished: Unfinished[]): void {
    for (const each of unfinished) this.#kept.set(each.id, each);
  }

  /** Lets the receiver free what it has kept of frames that were not sent again. */
  dropKept(): void {
    for (const id of this.#kept.keys()) this.#drop(id);
  }

  #drop(id: string): void {
    this.#kept.delete(id);
    this.outlet.write({ type: "PieceDrop", id });
  }

  #advance(queued: Queued): boolean {
    const { frame } = queued;
    const { link, outlet } = this;
    const hurried = outlet.closing && queued.size <= MAX_WHOLE_BYTES;
    if (!frame || !(link.hasRoom || hurried)) return false;
    const transfer = this.#transfers.get(queued) ?? this.#encode(queued, frame);
    if (!transfer.begun && !this.#begin(transfer)) return false;
    const { id, encoded, offset } = transfer;
    const part = this.#nextPart(transfer);
    if (!part) return false;
    if (transfer.offset >= encoded.length) {
      this.#transfers.delete(queued);
      outlet.release(queued);
    }
    link.sent(part.data.length + PIECE_OVERHEAD_BYTES);
    const reply = offset === 0 ? replyAddress(frame) : undefined;
    outlet.write({ type: "Piece", id, offset, total: encoded.length, ...part, reply });
    return true;
  }

  #encode(queued: Queued, frame: Frame): Transfer {
    const encoded = this.outlet.encode(frame);
    const transfer = { id: laneOf(frame), encoded, begun: false, offset: 0, block: undefined, plainUntil: 0 };
    this.#transfers.set(queued, transfer);
    return transfer;
  }

  /** Takes a place among the receiver's unfinished frames, if one is free, and skips what the receiver has already. */
  #begin(transfer: Transfer): boolean {
    const { id, encoded } = transfer;
    const fitsBeside = (totals: number[]): boolean =>
      totals.length === 0 ||
      (totals.length < MAX_UNFINISHED_FRAMES &&
        totals.reduce((sum, total) => sum + total, encoded.length) <= roomForPieces(this.outlet.limits));
    const begun = [...this.#transfers.values()].filter((each) => each.begun).map((each) => each.encoded.length);
    if (!fitsBeside(begun)) return false;
    const kept = this.#kept.get(id);
    // The checksum shows that the frame still starts with the same bytes, even if another server has encoded it.
    if (kept && kept.offset < encoded.length && checksum(encoded.subarray(0, kept.offset)) === kept.checksum) {
      transfer.offset = kept.offset;
      this.#kept.delete(id);
    } else if (kept) this.#drop(id);
    if (!fitsBeside([...begun, ...[...this.#kept.values()].map(({ total }) => total)])) this.dropKept();
    transfer.begun = true;
    return true;
  }

  /** Moves on by one piece, or returns `undefined` while the next block is not ready. */
  #nextPart(transfer: Transfer): Pick<Piece, "data" | "inflated" | "more"> | undefined {
    const { link, outlet } = this;
    const { encoded, offset, block } = transfer;
    const most = Math.min(link.window >> 2, MAX_PIECE_BYTES, outlet.limits.maxMessageBytes >> 1);
    if (block?.rest) {
      const data = block.rest.subarray(0, most);
      block.rest = block.rest.subarray(most);
      if (block.rest.length > 0) return { data, inflated: block.size, more: true };
      transfer.block = undefined;
      transfer.offset += block.size;
      return { data, inflated: block.size };
    }
    const size = Math.min(encoded.length - offset, Math.floor(8 * link.window), MAX_BLOCK_BYTES);
    const deflates =
      outlet.deflates &&
      link.slow &&
      !outlet.closing &&
      offset >= transfer.plainUntil &&
      offset + size <= roomForPieces(outlet.limits);
    if (deflates && !link.unused) {
      // Deflating would slow down loopback, so for a near peer it waits until the first piece has measured the link.
      if (!block && (link.measured || !link.near)) void this.#deflate(transfer, size);
      return undefined;
    }
    const first = link.near ? PROBE_BYTES : MIN_PIECE_BYTES;
    const data = encoded.subarray(offset, offset + (deflates ? first : most));
    transfer.block = undefined;
    transfer.offset += data.length;
    return { data };
  }

  async #deflate(transfer: Transfer, size: number): Promise<void> {
    const { encoded, offset } = transfer;
    const block: Transfer["block"] = { size };
    transfer.block = block;
    block.rest = await deflate(encoded.subarray(offset, offset + size), size * WORTHWHILE_RATIO);
    if (transfer.block !== block) return;
    if (!block.rest) {
      transfer.block = undefined;
      // Each try that fails doubles the distance to the next.
      transfer.plainUntil = 2 * offset + size;
    }
    this.outlet.flush();
  }
}
