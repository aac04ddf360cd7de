import type { ClientFrame, ToolResult } from "../../protocol/frames.js";
import type { Listener } from "./listener.js";

/** What is forwarded besides calls themselves: a request to describe a call, or to approve it. */
export type Purpose = "prepare" | "approve";

/** A request that a person answers, on any of several listeners. */
export interface Question {
  shownTo(listener: Listener): boolean;
  /** Why this output is not an answer, if it is not. */
  problemWith(output: unknown): string | undefined;
}

/** A parked request, as its deliveries see it. `Attempt` implements it, and documents the methods. */
export interface Parked {
  readonly call: { readonly id: string; readonly name: string };
  readonly request: { readonly purpose?: Purpose; readonly question?: Question | undefined };
  offerTo(listener: Listener): void;
  send(delivery: Delivery): void;
  progress(update: unknown, partial: boolean | undefined): void;
  status(delivery: Delivery, status: ClientFrame<"ToolStatus">): void;
  answer(delivery: Delivery, result: ToolResult): void;
  lose(delivery: Delivery, cause: string, mayMove: boolean): void;
  move(delivery: Delivery): boolean;
}

let order = 0;

/** Orders everything sent to clients, so that a resume can repeat calls and messages in their first order. */
export const nextOrder = (): number => ++order;

/** One ticket: an attempt as forwarded to one listener. */
export class Delivery {
  readonly order = nextOrder();
  /** The tool cannot have started while this is `unsent`, or `held`: the client then waits for `ToolCallProceed`. */
  state: "unsent" | "sent" | "held" | "answered" = "unsent";
  /** How far a person's approval on the client has got. */
  approval: "asked" | "given" | "passed" | undefined;
  /** The request's `beforeSend` has not finished, so the ticket must not leave yet. */
  blocked = false;
  /** What `Peer.send` returned for the forward, which `Peer.withdraw` takes. */
  sent: unknown;
  /** The reply. It is kept only for a request with `beforeSend`, whose owner may have to store it. */
  result: ToolResult | undefined;
  /** The call's previous reply that is still to be acknowledged. */
  earlier: Delivery | undefined;

  constructor(
    readonly attempt: Parked,
    readonly listener: Listener,
    readonly ticket: string = listener.peer.tickets.next(),
  ) {}
}

/** Lets the clients forget a call's replies, given the latest of them. */
export function acknowledge(latest: Delivery | undefined): void {
  for (let delivery = latest; delivery; delivery = delivery.earlier) {
    delivery.listener.deliveries.delete(delivery.ticket);
    delivery.listener.peer.acknowledge?.(delivery.ticket);
  }
}
