import type { ServerFrame } from "../protocol/frames.js";
import type { Connection } from "./connection.js";

/** The frames that start a tool. */
export type Order = ServerFrame<"ToolCallForward" | "ToolCallProceed">;

/** An order that seems older than this may have lain in a buffer while we slept, with its cancellation behind it. */
const SUSPECT_AGE_MS = 5000;
/** Beyond this many, messages go ahead of the orders that hold them up. */
const MAX_HELD_MESSAGES = 1000;

/** Holds back orders that may be stale, until a round trip has shown whether they are still wanted. */
export class Suspects {
  /** In order of arrival: orders by ticket, and the delivery of each message by itself. */
  readonly #held = new Map<unknown, Order | (() => void)>();
  #messages = 0;

  constructor(private readonly release: (order: Order, late: boolean) => void) {}

  get size(): number {
    return this.#held.size - this.#messages;
  }

  /** Releases the order now or later. Those behind a suspect wait too, so that calls start in order. */
  check(order: Order, connection: Connection): void {
    const { sentAt, timeoutMs = Infinity } = order;
    const old = sentAt !== undefined && connection.clock.now - sentAt >= Math.min(timeoutMs, SUSPECT_AGE_MS);
    if (!old && this.#held.size === 0) return this.release(order, false);
    this.#held.set(order.ticket, order);
    if (this.#held.size === 1) connection.roundTrip(() => this.#letGo(connection));
  }

  /** Delivers a message now, or after the orders that came before it. */
  behind(deliver: () => void): void {
    if (this.#held.size === 0) return deliver();
    this.#held.set(deliver, deliver);
    if (++this.#messages > MAX_HELD_MESSAGES) this.#letGo(undefined);
  }

  drop(ticket: string): void {
    this.#held.delete(ticket);
  }

  clear(): void {
    this.#held.clear();
    this.#messages = 0;
  }

  /** The answer to a round trip comes behind every cancellation so far. Without one, only messages may go. */
  #letGo(answered: Connection | undefined): void {
    for (const [key, held] of this.#held) {
      if (typeof held === "function") {
        this.#held.delete(key);
        this.#messages--;
        held();
      } else if (answered) {
        this.#held.delete(key);
        const { sentAt = Infinity, timeoutMs = Infinity } = held;
        this.release(held, answered.clock.now >= sentAt + timeoutMs);
      }
    }
  }
}
