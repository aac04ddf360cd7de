import type { ClientFrame } from "../../protocol/frames.js";

/**
 * Long enough for most acknowledgements to be sent along with other frames, and short enough to free the peer's memory
 * soon.
 */
const DELAY_MS = 20;
/** Keeps an `Ack` well inside the smallest message limit. */
const MAX_TICKETS = 128;

/** Collects acknowledgements until they can be sent along with other frames, or until a timer sends them alone. */
export class Acknowledger {
  #tickets: string[] | undefined;
  #messages: number | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly send: (ack: ClientFrame<"Ack">) => void) {}

  ticket(ticket: string): void {
    this.#tickets ??= [];
    if (this.#tickets.push(ticket) >= MAX_TICKETS) this.#sendNow();
    else this.#wait();
  }

  messages(upTo: number): void {
    this.#messages = upTo;
    this.#wait();
  }

  /** Removes and returns the collected acknowledgements, if there are any. The caller must send them. */
  take(): ClientFrame<"Ack"> | undefined {
    if (!this.#tickets && this.#messages === undefined) return undefined;
    const ack = { type: "Ack", tickets: this.#tickets, messages: this.#messages } as const;
    this.#tickets = this.#messages = undefined;
    return ack;
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.take();
  }

  #wait(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#sendNow();
    }, DELAY_MS);
  }

  #sendNow(): void {
    const ack = this.take();
    if (ack) this.send(ack);
  }
}
