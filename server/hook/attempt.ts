import type { ClientFrame, ServerFrame, ToolResult } from "../../protocol/frames.js";
import type { Failure, Outcome, Ran } from "../../protocol/outcome.js";
import { isIdempotent } from "../../protocol/tool.js";
import type { Call, Interruption } from "./call.js";
import { Countdown } from "./countdown.js";
import { Delivery, type Errand, type Inherited, UNRECORDED } from "./delivery.js";
import type { Listener } from "./listener.js";
import { fail, outcomeOf, strongest } from "./outcomes.js";
import { PartialOutput } from "./partial-output.js";
import type { Replies } from "./replies.js";
import type { Router } from "./router.js";
import type { Watchers } from "./watchers.js";

export interface AttemptContext {
  router: Router;
  replies: Replies;
  watchers: Watchers;
  approvalTimeoutMs: number;
  /** Then a timer need not, and Node keeps its list for the next instead of building it again. */
  socketsHoldProcess: boolean;
  progress(call: Call, update: unknown): void;
  /** A person on the executor allowed it, perhaps with other arguments. Resolves when it may go on, or with why it may not. */
  approved(call: Call, by: Listener, status: ClientFrame<"ToolStatus">): Promise<Failure | undefined>;
}

const NONE: readonly Delivery[] = [];

/** A parked call: forwarded, or about to be, and awaiting a reply until its deadline. */
export class Attempt {
  /** One, except for a question. */
  #deliveries = NONE;
  readonly #clock: Countdown<Attempt>;
  /** Runs in place of the clock while a person on the executor is asked. */
  #asking: Countdown<Attempt> | undefined;
  #partial: PartialOutput | undefined;

  constructor(
    readonly call: Call,
    readonly errand: Errand,
    private readonly context: AttemptContext,
    private readonly resolve: (outcome: Outcome) => void,
    now: number,
  ) {
    this.#clock = new Countdown<Attempt>(errand.timeoutMs, expire, this, now);
    if (context.socketsHoldProcess) this.#clock.unref();
    call.waiter = this;
    if (errand.question) {
      call.conversation.questions ??= new Set();
      call.conversation.questions.add(this);
      call.awaitPerson(true);
    }
  }

  deliverTo(listener: Listener, now?: number): void {
    const delivery = this.#add(new Delivery(this, listener));
    if (!this.call.journal) return this.send(delivery, now);
    delivery.recording = true;
    this.call.journal.note(delivery).then(
      () => {
        delivery.recording = false;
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
    this.context.replies.noteUse(delivery.listener, this.call.id, delivery.ticket);
    return delivery;
  }

  #remove(delivery: Delivery): void {
    const all = this.#deliveries;
    this.#deliveries = all.length === 1 && all[0] === delivery ? NONE : all.filter((other) => other !== delivery);
  }

  /** Shows a question to a listener that can answer it and has not been shown it. */
  offerTo(listener: Listener): void {
    const shown = this.#deliveries.some((delivery) => delivery.listener === listener);
    if (!shown && this.errand.question?.shownTo(listener)) this.deliverTo(listener);
  }

  /** Forwards a ticket, or forwards it again, if it is open and can leave now. */
  send(delivery: Delivery, now = performance.now()): void {
    if (delivery.recording || !delivery.listener.link.connected || !this.#deliveries.includes(delivery)) return;
    const again = delivery.state !== "unsent";
    const { call, errand } = this;
    const frame: ServerFrame<"ToolCallForward"> = {
      type: "ToolCallForward",
      conversationId: call.conversation.id,
      listenerId: delivery.listener.listenerId,
      callId: call.id,
      ticket: delivery.ticket,
      name: errand.name,
      args: errand.args,
      timeoutMs: this.#clock.left(now),
      sentAt: Math.floor(now),
      turnId: call.turnId,
      childId: call.scope?.childId,
      traceparent: call.traceparent,
      purpose: errand.purpose,
      terms: errand.purpose ? undefined : call.terms,
    };
    if (!again) delivery.state = "sent";
    call.acted ||= errand.purpose === undefined;
    const sent = delivery.listener.link.send(frame, again);
    // Taking back a repeat would say nothing of the first.
    delivery.sent = again ? undefined : sent;
  }

  progress(update: unknown, partial: boolean | undefined): void {
    if (partial) {
      this.#partial ??= new PartialOutput();
      this.#partial.add(update);
    }
    this.context.progress(this.call, update);
  }

  /** The executor is asking a person, or has their approval. Both may be repeated after a resume. */
  status(delivery: Delivery, status: ClientFrame<"ToolStatus">): void {
    if (this.errand.purpose || delivery.state === "answered") return;
    if (delivery.approval === "passed") return this.#proceed(delivery);
    if (delivery.approval === undefined) this.#hold(delivery);
    if (status.state !== "approved" || delivery.approval !== "asked") return;
    delivery.approval = "given";
    this.#stopAsking();
    const broken = (): Failure => fail(this.call, "unavailable", "The server failed while checking the approval.");
    void this.context
      .approved(this.call, delivery.listener, status)
      .catch(broken)
      .then((refusal) => {
        if (!this.#deliveries.includes(delivery)) return;
        if (refusal) {
          this.#recall(delivery, refusal.error.code);
          return this.#end(refusal);
        }
        delivery.approval = "passed";
        delivery.state = "sent";
        if (!this.errand.question) {
          this.#clock.resume();
          this.context.watchers.show(this.call, "running");
        }
        this.#proceed(delivery);
      });
  }

  #hold(delivery: Delivery): void {
    const { call, context } = this;
    delivery.approval = "asked";
    delivery.state = "held";
    // A question's clock is a person's time already, and other listeners may be showing it.
    if (this.errand.question) return;
    this.#clock.pause();
    this.#asking = new Countdown<Attempt>(context.approvalTimeoutMs - call.askedMs, expireApproval, this);
    context.watchers.show(call, "waiting");
    call.awaitPerson(true);
  }

  #stopAsking(): void {
    if (!this.#asking) return;
    this.#asking.pause();
    this.call.awaitPerson(false);
    this.call.askedMs = this.context.approvalTimeoutMs - this.#asking.left();
    this.#asking = undefined;
  }

  #proceed({ listener, ticket }: Delivery): void {
    const { conversation, listenerId, link } = listener;
    const times = { timeoutMs: this.#clock.left(), sentAt: Math.floor(performance.now()) };
    link.send({ type: "ToolCallProceed", conversationId: conversation.id, listenerId, ticket, ...times });
  }

  /** Takes a reply. One listener's failure to show a question does not close it on the others. */
  answer(delivery: Delivery, result: ToolResult): void {
    delivery.state = "answered";
    if (this.call.journal) delivery.result = result;
    delivery.earlier = this.call.answered;
    this.call.answered = delivery;
    this.#remove(delivery);
    if (result.isError && this.#deliveries.length > 0) return;
    for (const other of this.#deliveries) this.#recall(other, "answered");
    this.call.executor = this.errand.subject === this.call ? delivery.listener : this.call.executor;
    this.errand.answeredBy = delivery.listener;
    this.#end(outcomeOf(this.errand.subject, result));
  }

  interrupt({ code, message }: Interruption): void {
    let ran: Ran = "no";
    for (const delivery of this.#deliveries) {
      ran = strongest(ran, this.#recall(delivery, code));
      this.context.replies.noteAbandoned(delivery);
    }
    this.#end(fail(this.errand.subject, code, message, { ran, output: this.#partial?.output }));
  }

  /** The delivery's listener is gone. With `mayMove`, the call goes elsewhere if that is safe. */
  lose(delivery: Delivery, cause: string, mayMove: boolean): void {
    if (mayMove && this.move(delivery)) return;
    const ran = this.#drop(delivery, "disconnected");
    this.errand.subject.ran = strongest(this.errand.subject.ran, ran);
    if (this.#deliveries.length > 0) return;
    const message = `${cause} before "${this.call.name}" ${ran === "no" ? "started" : "gave a result"}.`;
    this.#end(fail(this.errand.subject, "disconnected", message, { output: this.#partial?.output }));
  }

  /** Forwards afresh to another listener with the very same tool, but only a call that is idempotent or unsent. */
  move(delivery: Delivery): boolean {
    const { call, errand } = this;
    // What was approved or prepared was this listener's account of the call.
    if (errand.question || errand.purpose || delivery.approval || call.terms?.mustAsk !== undefined) return false;
    if (delivery.state !== "unsent" && !isIdempotent(call.spec)) return false;
    const next = this.context.router.executor(call.conversation, errand.name, call.options.listener);
    if (!next || next === delivery.listener || !this.context.router.runs(next, call.tool)) return false;
    if (next.link.subject !== delivery.listener.link.subject || !call.termsHoldOn(next)) return false;
    errand.subject.ran = strongest(errand.subject.ran, this.#drop(delivery, "moved"));
    this.#partial = undefined;
    call.executor = next;
    this.context.router.settle(next);
    this.deliverTo(next);
    this.context.watchers.show(call, call.phase);
    return true;
  }

  #drop(delivery: Delivery, reason: string): Ran {
    this.#remove(delivery);
    this.context.replies.noteAbandoned(delivery);
    return this.#recall(delivery, reason);
  }

  /** Takes a ticket back, and says whether its tool may have started. */
  #recall({ listener, ticket, state, sent }: Delivery, reason: string): Ran {
    listener.deliveries.delete(ticket);
    if (state === "unsent" || listener.link.withdraw?.(sent)) return "no";
    listener.cancel(ticket, reason);
    return state === "held" ? "no" : "maybe";
  }

  #end(outcome: Outcome): void {
    this.#clock.stop();
    this.call.stopRunning();
    this.#stopAsking();
    this.#deliveries = NONE;
    if (this.call.waiter === this) this.call.waiter = undefined;
    if (this.call.conversation.questions?.delete(this)) this.call.awaitPerson(false);
    this.resolve(outcome);
  }
}

export const UNANSWERED: Interruption = {
  code: "approval_timeout",
  message: "This call needs a person's approval, and nobody answered in time. Nobody has refused it.",
};

function expireApproval(attempt: Attempt): void {
  attempt.interrupt(UNANSWERED);
}

function expire(attempt: Attempt): void {
  const { name, timeoutMs, question, purpose } = attempt.errand;
  if (purpose === "approve") return expireApproval(attempt);
  const message = question ? `Nobody answered within ${timeoutMs} ms.` : timedOut(name, timeoutMs);
  attempt.interrupt({ code: "timeout", message });
}

export const timedOut = (name: string, timeoutMs: number): string => `"${name}" gave no result within ${timeoutMs} ms.`;
