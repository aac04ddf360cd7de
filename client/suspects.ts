import type { ServerFrame } from "../protocol/frames.js";
import type { Connection } from "./connection.js";

/** The frames that start a tool. */
export type Order = ServerFrame<"ToolCallForward" | "ToolCallProceed">;

/** An order that seems older than this may have lain in a buffer while we slept, with its cancellation behind it. */
const SUSPECT_AGE_MS = 5000;

/** Holds back orders that may be stale, until a round trip has shown whether they are still wanted. */
export class Suspects {
  readonly #held = new Map<string, Order>();

  constructor(private readonly release: (order: Order, late: boolean) => void) {}

  get size(): number {
    return this.#held.size;
  }

  /** Releases the order now or later. Those behind a suspect wait too, so that calls start in order. */
  check(order: Order, connection: Connection): void {
    const { sentAt, timeoutMs = Infinity } = order;
    const old = sentAt !== undefined && connection.clock.now - sentAt >= Math.min(timeoutMs, SUSPECT_AGE_MS);
    if (!old && this.#held.size === 0) return this.release(order, false);
    this.#held.set(order.ticket, order);
    if (this.#held.size === 1) this.#verify(connection);
  }

  drop(ticket: string): void {
    this.#held.delete(ticket);
  }

  clear(): void {
    this.#held.clear();
  }

  #verify(connection: Connection): void {
    const asked = [...this.#held.values()];
    connection.roundTrip(() => {
      for (const order of asked) {
        if (this.#held.get(order.ticket) !== order) continue;
        this.#held.delete(order.ticket);
        const { sentAt = Infinity, timeoutMs = Infinity } = order;
        this.release(order, connection.clock.now >= sentAt + timeoutMs);
      }
      if (this.#held.size > 0) this.#verify(connection);
    });
  }
}
