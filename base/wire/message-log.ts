import { sizeOf } from "../values.js";

interface Numbered {
  seq?: number | undefined;
}

interface Entry<F> {
  frame: F;
  size: number;
  /**
   * The message's position among everything sent to this peer, so that a resume can keep messages in order with calls.
   */
  order: number;
}

/** Numbers outgoing messages and tracks incoming numbers, so that messages arrive once and in order across a resume. */
export class MessageLog<F extends Numbered> {
  /**
   * The highest number received from the peer. `undefined` on a server that has taken over a client and does not know
   * it.
   */
  received: number | undefined = 0;
  /** The number of the last message sent. */
  sent = 0;
  #bytes = 0;
  readonly #unacknowledged = new Map<number, Entry<F>>();
  #oldest = 1;

  constructor(private readonly maxBytes: number) {}

  get size(): number {
    return this.#unacknowledged.size;
  }

  /**
   * Numbers a frame and keeps it until it is acknowledged. Over `maxBytes` the oldest are dropped, and the peer sees a
   * gap.
   */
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

  /** The messages to send again to a peer that has received everything up to `received`. */
  after(received: number): Entry<F>[] {
    this.acknowledge(received);
    return [...this.#unacknowledged.values()];
  }

  /** Renumbers the unacknowledged messages, starting from `after + 1`. */
  renumber(after: number): void {
    const entries = this.after(0);
    this.acknowledge(this.sent);
    [this.sent, this.#oldest] = [after, after + 1];
    for (const { frame, order } of entries) this.append(frame, order);
  }

  /** Notes that message `seq` has arrived. Returns how many messages were missed before it, or -1 for a duplicate. */
  arrive(seq: number): number {
    const missed = seq - (this.received ?? seq - 1) - 1;
    if (missed < 0) return -1;
    this.received = seq;
    return missed;
  }
}
