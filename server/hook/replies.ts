import { boundedCache } from "../../base/bounded-cache.js";
import { forgetSource, toReceivedValue } from "../../base/codec/large-value.js";
import { unsendableResult } from "../../base/result.js";
import { sizeOf, toValue, type ValueError } from "../../base/values.js";
import type { Block } from "../../protocol/content.js";
import type { ToolResult } from "../../protocol/frames.js";
import { type Limits, overLimit } from "../../protocol/limits.js";
import type { Outcome } from "../../protocol/outcome.js";
import type { Value } from "../../protocol/value.js";
import { type Call, keyOf } from "./call.js";
import type { Conversations } from "./conversations.js";
import type { Delivery, Parked } from "./delivery.js";
import type { EarlyAllowance } from "./early-allowance.js";
import type { Listener } from "./listener.js";
import { outcomeOf } from "./outcomes.js";

/** A client's reply to a call. */
export interface Reply extends ToolResult {
  callId: string;
  /** From the forward. Without it, a reply counts only for the listener's first use of `callId`. */
  ticket?: string | undefined;
}

/** What became of a reply. */
export type Resolution =
  | { status: "settled" | "early" | "duplicate" | "late" }
  | {
      status: "refused";
      code: "not_asked" | "ticket_required" | "invalid_frame" | "invalid_answer" | "limit_reached";
      message: string;
    };

/** A reply that came after its call had timed out, been cancelled or lost its listener. */
export interface LateReply {
  conversationId: string;
  callId: string;
  /** What the call would have resolved with. */
  outcome: Outcome;
}

interface Abandoned {
  conversationId: string;
  callId: string;
  name: string;
  /** Undefined where the call reached nobody. */
  subject: string | undefined;
}

/** Beyond these, a late reply with a ticket is ignored without an event. */
const ABANDONED = { maxEntries: 200_000, maxAgeMs: 24 * 3_600_000 };

const SETTLED = { status: "settled" } as const;
const DUPLICATE = { status: "duplicate" } as const;
const NOT_ASKED = refused("not_asked", "The call was not routed to this listener.");
/** In `usedIds`, the first use of an id that had no forward. */
const NO_TICKET = "";

/** Matches replies to calls, whichever comes first. docs/reference/server.md has the table of these races. */
export class Replies {
  readonly #abandonedTickets = boundedCache<string, Abandoned>(ABANDONED);
  /** For replies without a ticket, which may come through a new listener after a reconnection. */
  readonly #abandonedIds = boundedCache<string, Abandoned>(ABANDONED);

  constructor(
    private readonly limits: Limits,
    private readonly conversations: Conversations,
    private readonly early: EarlyAllowance,
    private readonly onLate: (late: LateReply) => void,
  ) {}

  resolve(listener: Listener, reply: Reply): Resolution {
    const ticket = reply.ticket ?? listener.usedIds?.get(reply.callId);
    if (ticket === undefined) return this.#unasked(listener, reply);
    const delivery = listener.deliveries.get(ticket);
    if (delivery) return this.#settle(delivery, reply);

    const conversation = this.conversations.find(listener.conversationId);
    if (this.late(listener.peer.subject, conversation.id, { ...reply, ticket })) return { status: "late" };
    if (conversation.listeners.some((other) => other.deliveries.has(ticket))) return NOT_ASKED;
    if (reply.ticket !== undefined || !conversation.calls.has(keyOf(undefined, reply.callId))) return DUPLICATE;
    if (listener.early?.has(reply.callId)) return DUPLICATE;
    return refused("ticket_required", "This listener has used that call id before, so the reply needs its ticket.");
  }

  /** A reply that is not valid fails the call that it names, if that was routed to this listener. */
  malformed(listener: Listener, { callId, ticket }: Reply, problem: ValueError): Resolution {
    const delivery = listener.deliveries.get(ticket ?? listener.usedIds?.get(callId) ?? NO_TICKET);
    // A malformed answer leaves a question open; one that is too large would only be sent again.
    if (!delivery || (delivery.attempt.request.question && !problem.tooLarge))
      return refused("invalid_frame", problem.message);
    return this.resolve(listener, { ...unsendableResult(problem), callId, ticket });
  }

  /** Raises `lateReply` if the ticket was given up on. Also for a client that no longer listens. */
  late(subject: string, conversationId: string, reply: Reply): boolean {
    const abandoned = this.#abandonedTickets.get(reply.ticket ?? NO_TICKET);
    if (abandoned?.conversationId !== conversationId || abandoned.subject !== subject) return false;
    this.#abandonedTickets.delete(reply.ticket ?? NO_TICKET);
    this.#raise(abandoned, reply);
    return true;
  }

  /** Passes on a progress update. An update that is over the limits is dropped, as it would be on a slow connection. */
  progress(listener: Listener, frame: { ticket: string; update?: unknown; partial?: boolean | undefined }): void {
    const delivery = listener.deliveries.get(frame.ticket);
    if (delivery?.state !== "sent") return;
    let update: Value;
    try {
      update = toReceivedValue(frame.update, this.limits);
    } catch {
      return;
    }
    forgetSource(update);
    delivery.attempt.progress(update, frame.partial);
  }

  noteUse(listener: Listener, callId: string, ticket: string): void {
    if (listener.peer.usesTickets) return;
    listener.usedIds ??= new Map();
    const { usedIds } = listener;
    if (usedIds.size < this.limits.maxUsedCallIds && !usedIds.has(callId)) usedIds.set(callId, ticket);
  }

  noteAbandoned({ attempt, listener, ticket }: Delivery): void {
    if (attempt.request.purpose) return;
    this.#abandonedTickets.set(ticket, describe(listener.conversationId, attempt.call, listener.peer.subject));
  }

  /** The call ended with no result, so a reply to it must never be kept for a later call with its id. */
  noteUnanswered(call: Call): void {
    const { id } = call.conversation;
    this.#abandonedIds.set(idKey(id, call.id), describe(id, call, call.executor?.peer.subject));
  }

  /** Takes the early reply for a call, if this listener gave one. */
  takeEarly(listener: Listener, callId: string): ToolResult | undefined {
    const early = listener.early?.get(callId);
    early?.release();
    listener.early?.delete(callId);
    return early?.result;
  }

  dropEarly(listener: Listener): void {
    for (const callId of listener.early?.keys() ?? []) this.takeEarly(listener, callId);
  }

  clear(): void {
    this.#abandonedTickets.clear();
    this.#abandonedIds.clear();
  }

  #settle(delivery: Delivery, reply: Reply): Resolution {
    if (delivery.state === "answered") return DUPLICATE;
    const { attempt } = delivery;
    if (reply.ticket === undefined && attempt.request.purpose) {
      return refused("ticket_required", "This reply needs its ticket.");
    }
    // The listener's token may have lost the permission to approve since it was asked.
    const barred = attempt.request.purpose === "approve" && !attempt.request.question?.shownTo(delivery.listener);
    const result = barred ? { isError: true } : this.checked(reply);
    const problem = result.isError ? undefined : attempt.request.question?.problemWith(result.output);
    if (problem) return refused("invalid_answer", `${problem} The question is still open.`);
    attempt.answer(delivery, result);
    return SETTLED;
  }

  /** A reply without a ticket, for an id that this listener has not used. */
  #unasked(listener: Listener, reply: Reply): Resolution {
    const { peer } = listener;
    const conversation = this.conversations.find(listener.conversationId);
    const pending = conversation.calls.get(keyOf(undefined, reply.callId));
    if (peer.usesTickets || (listener.usedIds?.size ?? 0) >= this.limits.maxUsedCallIds) {
      const cause = peer.usesTickets
        ? "This client chose tickets"
        : overLimit("Its ids", "maxUsedCallIds", this.limits);
      return refused("ticket_required", `Replies need their tickets. ${cause}.`);
    }
    if (pending?.acted && runsElsewhere(pending, listener)) return NOT_ASKED;
    const abandoned = this.#abandonedIds.get(idKey(conversation.id, reply.callId));
    if (abandoned) {
      if ((abandoned.subject ?? peer.subject) !== peer.subject) return NOT_ASKED;
      this.noteUse(listener, reply.callId, NO_TICKET);
      this.#raise(abandoned, reply);
      return { status: "late" };
    }
    if (listener.left || listener.tools.size === 0) return NOT_ASKED;

    const result = this.checked(reply);
    const bytes = sizeOf(result);
    const problem = this.early.problem(bytes);
    if (problem) return refused("limit_reached", `${problem}.`);
    this.noteUse(listener, reply.callId, NO_TICKET);
    listener.early ??= new Map();
    const release = this.early.hold(bytes, () => this.takeEarly(listener, reply.callId));
    listener.early.set(reply.callId, { result, release });
    return { status: "early" };
  }

  #raise({ conversationId, callId, name }: Abandoned, reply: Reply): void {
    const outcome = outcomeOf({ id: callId, name, ran: "no" }, this.checked(reply));
    forgetSource(outcome.output);
    this.onLate({ conversationId, callId, outcome });
  }

  /** The reply's result within the limits, or the failure of its call. */
  checked({ output, content, isError, error }: Reply): ToolResult {
    try {
      return {
        output: output === undefined ? undefined : toReceivedValue(output, this.limits),
        content: content && (toValue(content.map(knownFields), this.limits) as unknown as Block[]),
        isError: isError ?? error !== undefined,
        error,
      };
    } catch (problem) {
      return unsendableResult(problem);
    }
  }
}

function refused(code: Extract<Resolution, { status: "refused" }>["code"], message: string): Resolution {
  return { status: "refused", code, message };
}

/** Whether a call that `listener` was not sent runs somewhere else. Questions and server tools have no executor. */
function runsElsewhere({ executor, tool }: Call, listener: Listener): boolean {
  return executor ? executor !== listener : tool.local !== undefined || tool.spec.interactive === true;
}

const idKey = (conversationId: string, callId: string): string => JSON.stringify([conversationId, callId]);

function describe(conversationId: string, call: Parked["call"], subject: string | undefined): Abandoned {
  return { conversationId, callId: call.id, name: call.name, subject };
}

function knownFields(block: Block): Block {
  return block.type === "text"
    ? { type: "text", text: block.text }
    : { type: "image", mimeType: block.mimeType, data: block.data };
}
