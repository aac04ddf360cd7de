import type { ToolResult } from "../../protocol/frames.js";
import type { Outcome } from "../../protocol/outcome.js";
import type { Value } from "../../protocol/value.js";
import type { Attempt } from "./attempt.js";
import type { Interruption } from "./call.js";
import type { Listener } from "./listener.js";
import type { Subject } from "./outcomes.js";

/** What is forwarded on a call's behalf. */
export interface Errand {
  /** Whose outcome the reply becomes. */
  subject: Subject;
  name: string;
  args: Value;
  timeoutMs: number;
  /** What it is, where it is not the call itself. */
  purpose?: "prepare" | "approve";
  /** Set once it has been answered. */
  answeredBy?: Listener;
  /** For a question to a person: who is shown it, and what counts as an answer. */
  question?: {
    shownTo(listener: Listener): boolean;
    problemWith(output: unknown): string | undefined;
  };
}

let order = 0;

/** Orders everything sent to clients, so that a resume can repeat calls and messages in their first order. */
export const nextOrder = (): number => ++order;

/** One ticket: an attempt as forwarded to one listener. */
export class Delivery {
  readonly order = nextOrder();
  /** It cannot have started while it is `unsent`, or while it is `held`: the client waits for our word. */
  state: "unsent" | "sent" | "held" | "answered" = "unsent";
  /** How far a person's approval on the client has got. */
  approval: "asked" | "given" | "passed" | undefined;
  /** Its ticket is being written to the journal, and must not leave before that is done. */
  recording = false;
  /** The link's handle on the frame. */
  sent: unknown;
  /** Its reply, where a journal may have to keep it. */
  result: ToolResult | undefined;
  /** The call's previous reply that is still to be acknowledged. */
  earlier: Delivery | undefined;

  constructor(
    readonly attempt: Attempt,
    readonly listener: Listener,
    readonly ticket: string = listener.link.tickets.next(),
  ) {}
}

/** Lets the clients forget a call's replies, given the last of them. */
export function acknowledge(last: Delivery | undefined): void {
  for (let delivery = last; delivery; delivery = delivery.earlier) {
    delivery.listener.deliveries.delete(delivery.ticket);
    delivery.listener.link.acknowledge?.(delivery.ticket);
  }
}

/** A ticket that a server before this one gave out. */
export interface Inherited {
  listener: Listener;
  ticket: string;
}

/** What the hook asks of a durable store, for one call. */
export interface Journal {
  /** A server before this one forwarded the call, and its ticket is still to be taken up. */
  readonly joining: boolean;
  /** Resolves once the ticket is on record. */
  note(delivery: Delivery): Promise<void>;
  /** Resolves once the arguments that a person on the executor has changed are on record. */
  noteEdit(): Promise<void>;
  /** Calls `park` with the errand's inherited tickets, unless its outcome is on record. */
  park(errand: Errand, park: (inherited: Inherited[]) => Promise<Outcome>): Promise<Outcome>;
}

export const UNRECORDED: Interruption = {
  code: "unavailable",
  message: "The server cannot reach its store, so it could not take the call. Try again shortly.",
};
