import type { ClientFrame } from "../../protocol/frames.js";
import type { Failure } from "../../protocol/outcome.js";
import type { Effect } from "../../protocol/tool.js";
import type { Value } from "../../protocol/value.js";
import type { Call } from "./call.js";
import type { Delivery, Purpose, Question } from "./delivery.js";
import type { Listener } from "./listener.js";
import type { OutcomeOwner } from "./outcomes.js";
import type { Interruption } from "./waits.js";

/** What is forwarded to a client on a call's behalf: the call itself, or a request to prepare or approve it. */
export interface ClientRequest {
  /** The reply becomes an outcome of this: the call itself, unless the request has a `purpose`. */
  owner: OutcomeOwner;
  name: string;
  args: Value;
  timeoutMs: number;
  traceparent: string | undefined;
  purpose?: Purpose;
  question?: Question | undefined;
  /** For an approval: the listener whose description of the call is shown. */
  describedBy?: Listener | undefined;
  /** Takes the executor's answer that a person must allow the call first. Without it, that answer is ignored. */
  approvals?: ClientApprovals | undefined;
  /** No ticket leaves until this has resolved for it. If it rejects, the request fails as `unavailable`. */
  beforeSend?(delivery: Delivery): Promise<void>;
  /** Set once the request has been answered. */
  answeredBy?: Listener | undefined;
}

/** How the maker of a request handles an executor that asks its own person before it runs the call. */
export interface ClientApprovals {
  /** The executor has found a call to be within its provisional terms, with this effect, and goes on. */
  confirmed(call: Call, by: Listener, effect: Effect | undefined): void;
  /** How long the person may take. */
  timeLeft(call: Call): number;
  /** The person has answered, or the wait has ended, after this long. */
  waited(call: Call, ms: number): void;
  /** The person said yes, perhaps to other arguments. Resolves when the call may go on, or with why it may not. */
  review(call: Call, by: Listener, status: ClientFrame<"ToolStatus">): Promise<Failure | undefined>;
}

/** A ticket that was given out before this process took the call over. */
export interface Inherited {
  listener: Listener;
  ticket: string;
}

export const UNRECORDED: Interruption = {
  code: "unavailable",
  message: "The server cannot reach its store, so it could not take the call. Try again shortly.",
};

export const UNANSWERED: Interruption = {
  code: "approval_timeout",
  message: "This call needs a person's approval, and nobody answered in time. Nobody has refused it.",
};

export const timedOut = (name: string, timeoutMs: number): string => `"${name}" gave no result within ${timeoutMs} ms.`;
