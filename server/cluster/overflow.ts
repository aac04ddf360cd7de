import type { Logger } from "../../base/log.js";
import { sizeOf } from "../../base/values.js";
import type { Value } from "../../protocol/value.js";
import type { Bus } from "../store/store.js";

/** Senders are held back long before this, so only a flood reaches it. */
const MAX_BYTES = 512 * 1024 * 1024;
/** A refusal costs the encoding of the message, which may be large. */
const RETRY_MS = 200;

/** Roughly the memory that a message takes while it waits in a queue. */
export const queuedSize = (message: unknown): number => sizeOf(message) + 200;

interface Queue {
  messages: { message: Value; bytes: number }[];
  bytes: number;
  dropping: boolean;
  emptied: Promise<void>;
  onEmptied(): void;
}

/** Sends on a bus, and keeps in order what the bus has no room for. */
export class Overflow {
  readonly #queues = new Map<string, Queue>();
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly bus: Bus,
    private readonly isAlive: (node: string) => boolean,
    private readonly log: Logger,
  ) {}

  /** What waits for room, if anything does. */
  backlog(node: string): Pick<Queue, "bytes" | "emptied"> | undefined {
    return this.#queues.get(node);
  }

  send(node: string, message: Value): void {
    if (!this.#queues.has(node) && (this.bus.send(node, message) || !this.isAlive(node))) return;
    const queue = this.#queues.get(node) ?? this.#open(node);
    const bytes = queuedSize(message);
    if (queue.bytes + bytes <= MAX_BYTES) {
      queue.messages.push({ message, bytes });
      queue.bytes += bytes;
    } else if (!queue.dropping) {
      queue.dropping = true;
      this.log.error({ node }, "the queue to another server is full, and messages are being dropped");
    }
  }

  close(): void {
    clearTimeout(this.#timer);
    for (const queue of this.#queues.values()) queue.onEmptied();
    this.#queues.clear();
  }

  #open(node: string): Queue {
    let onEmptied = (): void => {};
    const emptied = new Promise<void>((resolve) => (onEmptied = resolve));
    const queue = { messages: [], bytes: 0, dropping: false, emptied, onEmptied };
    this.#queues.set(node, queue);
    this.#timer ??= setTimeout(() => this.#retry(), RETRY_MS);
    return queue;
  }

  #retry(): void {
    for (const [node, queue] of this.#queues) {
      const refused = queue.messages.findIndex(({ message }) => !this.bus.send(node, message));
      if (refused >= 0 && this.isAlive(node)) {
        for (const { bytes } of queue.messages.splice(0, refused)) queue.bytes -= bytes;
      } else {
        this.#queues.delete(node);
        queue.onEmptied();
      }
    }
    this.#timer = this.#queues.size > 0 ? setTimeout(() => this.#retry(), RETRY_MS) : undefined;
  }
}
