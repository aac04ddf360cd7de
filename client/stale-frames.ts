import type { ServerFrame } from "../protocol/frames.js";
import type { Connection } from "./connection.js";

/** The frames that start a tool. */
export type StartFrame = ServerFrame<"ToolCallForward" | "ToolCallProceed">;

/** A frame older than this may have sat in a buffer while the machine slept, with its cancellation queued behind it. */
const STALE_AGE_MS = 5000;
/** Past this limit, held messages are delivered ahead of the start frames that hold them up. */
const MAX_HELD_MESSAGES = 1000;

/** Holds back start frames that may be stale, until a round trip has shown that their calls were not cancelled. */
export class StaleFrames {
  /** In order of arrival: start frames keyed by ticket, and message deliveries keyed by their own function. */
  readonly #held = new Map<unknown, StartFrame | (() => void)>();
  #messages = 0;

  constructor(private readonly release: (frame: StartFrame, late: boolean) => void) {}

  get size(): number {
    return this.#held.size - this.#messages;
  }

  /**
   * Releases the frame now or after a round trip. Frames behind a held frame wait too, so that calls start in order.
   */
  check(frame: StartFrame, connection: Connection): void {
    const { sentAt, timeoutMs = Infinity } = frame;
    const old = sentAt !== undefined && connection.clock.now - sentAt >= Math.min(timeoutMs, STALE_AGE_MS);
    if (!old && this.#held.size === 0) return this.release(frame, false);
    this.#held.set(frame.ticket, frame);
    if (this.#held.size === 1) connection.roundTrip(() => this.#flush(connection));
  }

  /** Delivers a message now, or after the held start frames that came before it. */
  deliverInOrder(deliver: () => void): void {
    if (this.#held.size === 0) return deliver();
    this.#held.set(deliver, deliver);
    if (++this.#messages > MAX_HELD_MESSAGES) this.#flush(undefined);
  }

  drop(ticket: string): void {
    this.#held.delete(ticket);
  }

  clear(): void {
    this.#held.clear();
    this.#messages = 0;
  }

  /**
   * Releases what is held. A pong arrives after every earlier cancellation, so start frames are released only once
   * `answered`.
   */
  #flush(answered: Connection | undefined): void {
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
