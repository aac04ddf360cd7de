import { sizeOf } from "../values.js";

interface Numbered {
  seq?: number | undefined;
}

interface Entry<F> {
  frame: F;
  size: number;
  /** Its place among everything sent to this peer, so that a resume can keep messages in order with calls. */
  order: number;
}

/** Both ends of the numbering that lets messages arrive once and in order across a resume. */
export class MessageLog<F extends Numbered> {
  /** The highest number that has come from the peer. A server that has taken a client over may not know it. */
  received: number | undefined = 0;
  /** The highest number given out. */
  sent = 0;
  #bytes = 0;
  readonly #unacknowledged = new Map<number, Entry<F>>();
  #oldest = 1;

  constructor(private readonly maxBytes: number) {}

  get size(): number {
    return this.#unacknowledged.size;
  }

  /** Numbers a frame and keeps it. The oldest make room, and the peer will then see a gap. */
  append(frame: F, order: number): void {
    frame.seq = ++this.sent;
    const size = sizeOf(frame) + 200;
    this.#unacknowledged.set(frame.seq, { frame, size, order });
    this.#bytes += size;
    while (this.#bytes > this.maxBytes && this.#oldest < this.sent) this.acknowledge(this.#oldest);
  }

  acknowledge(upTo: number): void {
    for (; this.#oldest <= Math.min(upTo, this.sent); this.#oldest++) {
      this.#bytes -= this.#unacknowledged.get(this.#oldest)?.size ?? 0;
      this.#unacknowledged.delete(this.#oldest);
    }
  }

  /** What a peer that has everything up to `received` still needs. */
  after(received: number): Entry<F>[] {
    this.acknowledge(received);
    return [...this.#unacknowledged.values()];
  }

  /** Numbers what it holds afresh, to follow `after`. */
  renumber(after: number): void {
    const entries = this.after(0);
    this.acknowledge(this.sent);
    [this.sent, this.#oldest] = [after, after + 1];
    for (const { frame, order } of entries) this.append(frame, order);
  }

  /** Notes an arrival. Returns how many were missed before it, or -1 for one that has come before. */
  arrive(seq: number): number {
    const missed = seq - (this.received ?? seq - 1) - 1;
    if (missed < 0) return -1;
    this.received = seq;
    return missed;
  }
}
