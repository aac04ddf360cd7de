import type { ClientFrame, ServerFrame, ToolResult } from "../../protocol/frames.js";
import type { Failure, Outcome, Ran } from "../../protocol/outcome.js";
import { isIdempotent } from "../../protocol/tool.js";
import { holdsOn, termsOf } from "./authorization.js";
import type { Call, Running } from "./call.js";
import { Countdown } from "./countdown.js";
import { Delivery, type Parked } from "./delivery.js";
import type { Listener } from "./listener.js";
import { fail, outcomeOf, strongest } from "./outcomes.js";
import { PartialOutput } from "./partial-output.js";
import type { Replies } from "./replies.js";
import {
  type ClientApprovals,
  type ClientRequest,
  type Inherited,
  timedOut,
  UNANSWERED,
  UNRECORDED,
} from "./request.js";
import type { Router } from "./router.js";
import type { Interruption } from "./waits.js";
import type { Watchers } from "./watchers.js";

export interface AttemptParts {
  router: Router;
  replies: Replies;
  watchers: Watchers;
  /**
   * Whether open sockets keep the process alive. Deadline timers are then unreferenced, which is faster: Node keeps
   * the timer list of an unreferenced timer, instead of building it again for every call.
   */
  socketsHoldProcess: boolean;
}

const NONE: readonly Delivery[] = [];

/** A parked request: forwarded, or about to be, and awaiting a reply until its deadline. */
export class Attempt implements Parked, Running {
  /** A question has one for each listener that shows it. Any other request has one at most. */
  #deliveries = NONE;
  readonly #clock: Countdown<Attempt>;
  /** While a person on the executor is asked: their deadline, which runs in place of the clock. */
  #asking: { deadline: Countdown<Attempt>; since: number } | undefined;
  #partial: PartialOutput | undefined;

  constructor(
    readonly call: Call,
    readonly request: ClientRequest,
    private readonly parts: AttemptParts,
    private readonly resolve: (outcome: Outcome) => void,
    now: number,
  ) {
    this.#clock = new Countdown<Attempt>(request.timeoutMs, expire, this, now);
    if (parts.socketsHoldProcess) this.#clock.unref();
    call.running = this;
    if (request.question) {
      call.conversation.questions ??= new Set();
      call.conversation.questions.add(this);
      call.awaitPerson(true);
    }
  }

  deliverTo(listener: Listener, now?: number): void {
    const delivery = this.#add(new Delivery(this, listener));
    if (!this.request.beforeSend) return this.send(delivery, now);
    delivery.blocked = true;
    this.request.beforeSend(delivery).then(
      () => {
        delivery.blocked = false;
        this.send(delivery);
      },
      () => {
        if (!this.#deliveries.includes(delivery)) return;
        // A question stays open where it is already shown.
        if (this.#deliveries.length > 1) this.#drop(delivery, UNRECORDED.code);
        else this.interrupt(UNRECORDED);
      },
    );
  }

  /** Takes up a ticket that may have been sent. Sending it again is how its client is asked where it stands. */
  inherit({ listener, ticket }: Inherited): void {
    const delivery = this.#add(new Delivery(this, listener, ticket));
    delivery.state = "sent";
    this.send(delivery);
  }

  #add(delivery: Delivery): Delivery {
    this.#deliveries = this.#deliveries.length === 0 ? [delivery] : [...this.#deliveries, delivery];
    delivery.listener.deliveries.set(delivery.ticket, delivery);
    this.parts.replies.noteUse(delivery.listener, this.call.id, delivery.ticket);
    return delivery;
  }

  #remove(delivery: Delivery): void {
    const all = this.#deliveries;
    this.#deliveries = all.length === 1 && all[0] === delivery ? NONE : all.filter((other) => other !== delivery);
  }

  /** Shows a question to a listener that can answer it and has not been shown it. */
  offerTo(listener: Listener): void {
    const shown = this.#deliveries.some((delivery) => delivery.listener === listener);
    if (!shown && this.request.question?.shownTo(listener)) this.deliverTo(listener);
  }

  /** Forwards a ticket, or forwards it again, if it is open and can leave now. */
  send(delivery: Delivery, now = performance.now()): void {
    if (delivery.blocked || !delivery.listener.peer.connected || !this.#deliveries.includes(delivery)) return;
    const again = delivery.state !== "unsent";
    const { call, request } = this;
    const frame: ServerFrame<"ToolCallForward"> = {
      type: "ToolCallForward",
      conversationId: call.conversation.id,
      listenerId: delivery.listener.listenerId,
      callId: call.id,
      ticket: delivery.ticket,
      name: request.name,
      args: request.args,
      timeoutMs: this.#clock.left(now),
      sentAt: Math.floor(now),
      turnId: call.turnId,
      childId: call.agent?.childId,
      traceparent: request.traceparent,
      purpose: request.purpose,
      terms: request.purpose ? undefined : termsOf(call.authorization),
    };
    if (!again) delivery.state = "sent";
    call.acted ||= request.purpose === undefined;
    const sent = delivery.listener.peer.send(frame, again);
    // Withdrawing a repeated forward would not prove that the first never arrived.
    delivery.sent = again ? undefined : sent;
  }

  progress(update: unknown, partial: boolean | undefined): void {
    if (partial) {
      this.#partial ??= new PartialOutput();
      this.#partial.add(update);
    }
    this.parts.watchers.progress(this.call, update);
  }

  /** The executor is asking a person, or has their approval. Both may be repeated after a resume. */
  status(delivery: Delivery, status: ClientFrame<"ToolStatus">): void {
    const { approvals } = this.request;
    if (!approvals || delivery.state === "answered") return;
    if (status.state === "prepared") return approvals.confirmed(this.call, delivery.listener, status.effect);
    // A client that restarted before it began asks its person again, who may now edit the call.
    if (delivery.approval === "passed" && status.state === "waiting") delivery.approval = undefined;
    if (delivery.approval === "passed") return this.#proceed(delivery);
    if (delivery.approval === undefined) this.#hold(delivery, approvals);
    if (status.state !== "approved" || delivery.approval !== "asked") return;
    delivery.approval = "given";
    this.#stopAsking();
    const broken = (): Failure => fail(this.call, "unavailable", "The server failed while checking the approval.");
    void approvals
      .review(this.call, delivery.listener, status)
      .catch(broken)
      .then((refusal) => {
        if (!this.#deliveries.includes(delivery)) return;
        if (refusal) {
          this.#recall(delivery, refusal.error.code);
          return this.#end(refusal);
        }
        delivery.approval = "passed";
        delivery.state = "sent";
        if (!this.request.question) {
          this.#clock.resume();
          this.parts.watchers.show(this.call, "running");
        }
        this.#proceed(delivery);
      });
  }

  #hold(delivery: Delivery, approvals: ClientApprovals): void {
    const { call } = this;
    delivery.approval = "asked";
    delivery.state = "held";
    // A question's clock is a person's time already, and other listeners may be showing it.
    if (this.request.question) return;
    this.#clock.pause();
    const deadline = new Countdown<Attempt>(approvals.timeLeft(call), expireApproval, this);
    this.#asking = { deadline, since: performance.now() };
    this.parts.watchers.show(call, "waiting", undefined, { askedOn: "executor" });
    call.awaitPerson(true);
  }

  #stopAsking(): void {
    if (!this.#asking) return;
    this.#asking.deadline.stop();
    this.call.awaitPerson(false);
    this.request.approvals?.waited(this.call, performance.now() - this.#asking.since);
    this.#asking = undefined;
  }

  #proceed({ listener, ticket }: Delivery): void {
    const { conversationId, listenerId, peer } = listener;
    const times = { timeoutMs: this.#clock.left(), sentAt: Math.floor(performance.now()) };
    peer.send({ type: "ToolCallProceed", conversationId, listenerId, ticket, ...times });
  }

  /** Takes a reply. One listener's failure to show a question does not close it on the others. */
  answer(delivery: Delivery, result: ToolResult): void {
    delivery.state = "answered";
    if (this.request.beforeSend) delivery.result = result;
    delivery.earlier = this.call.answered;
    this.call.answered = delivery;
    this.#remove(delivery);
    if (result.isError && this.#deliveries.length > 0) return;
    for (const other of this.#deliveries) this.#recall(other, "answered");
    if (!this.request.purpose) this.call.executor = delivery.listener;
    this.request.answeredBy = delivery.listener;
    this.#end(outcomeOf(this.request.owner, result));
  }

  interrupt({ code, message }: Interruption): void {
    let ran: Ran = "no";
    for (const delivery of this.#deliveries) {
      ran = strongest(ran, this.#recall(delivery, code));
      this.parts.replies.noteAbandoned(delivery);
    }
    this.#end(fail(this.request.owner, code, message, { ran, ...this.#partial?.result }));
  }

  /** The delivery's listener is gone. With `mayMove`, the call goes elsewhere if that is safe. */
  lose(delivery: Delivery, cause: string, mayMove: boolean): void {
    if (mayMove && this.move(delivery)) return;
    const ran = this.#drop(delivery, "disconnected");
    this.request.owner.ran = strongest(this.request.owner.ran, ran);
    if (this.#deliveries.length > 0) return;
    const message = `${cause} before "${this.call.name}" ${ran === "no" ? "started" : "gave a result"}.`;
    this.#end(fail(this.request.owner, "disconnected", message, this.#partial?.result));
  }

  /** Forwards afresh to another listener with the very same tool, but only a call that is idempotent or unsent. */
  move(delivery: Delivery): boolean {
    const { call, request } = this;
    // An approval or a preparation rests on this listener's description of the call.
    if (request.question || request.purpose || delivery.approval || call.authorization.kind === "mustAsk") return false;
    if (delivery.state !== "unsent" && !isIdempotent(call.spec)) return false;
    const next = this.parts.router.executor(call.conversation, request.name, call.options.listener);
    if (!next || next === delivery.listener || !this.parts.router.runs(next, call.tool)) return false;
    if (next.peer.subject !== delivery.listener.peer.subject || !holdsOn(call.authorization, next)) return false;
    request.owner.ran = strongest(request.owner.ran, this.#drop(delivery, "moved"));
    this.#partial = undefined;
    call.executor = next;
    this.parts.router.makeHome(call.conversation, next);
    this.deliverTo(next);
    this.parts.watchers.show(call, call.clock.phase);
    return true;
  }

  #drop(delivery: Delivery, reason: string): Ran {
    this.#remove(delivery);
    this.parts.replies.noteAbandoned(delivery);
    return this.#recall(delivery, reason);
  }

  /** Takes a ticket back, and says whether its tool may have started. */
  #recall({ listener, ticket, state, sent }: Delivery, reason: string): Ran {
    listener.deliveries.delete(ticket);
    if (state === "unsent" || listener.peer.withdraw?.(sent)) return "no";
    listener.cancel(ticket, reason);
    return state === "held" ? "no" : "maybe";
  }

  #end(outcome: Outcome): void {
    this.#clock.stop();
    this.call.clock.stop();
    this.#stopAsking();
    this.#deliveries = NONE;
    if (this.call.running === this) this.call.running = undefined;
    if (this.call.conversation.questions?.delete(this)) this.call.awaitPerson(false);
    this.resolve(outcome);
  }
}

function expireApproval(attempt: Attempt): void {
  attempt.interrupt(UNANSWERED);
}

function expire(attempt: Attempt): void {
  const { name, timeoutMs, question, purpose } = attempt.request;
  if (purpose === "approve") return expireApproval(attempt);
  const message = question ? `Nobody answered within ${timeoutMs} ms.` : timedOut(name, timeoutMs);
  attempt.interrupt({ code: "timeout", message });
}
