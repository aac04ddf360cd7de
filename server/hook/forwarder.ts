import { answerProblem } from "../../protocol/builtin/ask-user.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import { Attempt, type AttemptContext } from "./attempt.js";
import type { Call } from "./call.js";
import type { Errand, Inherited } from "./delivery.js";
import type { Listener } from "./listener.js";
import { fail, outcomeOf } from "./outcomes.js";

export interface Timeouts {
  timeoutMs: number;
  approvalTimeoutMs: number;
}

/** The last step of a call that a client runs: choose the listener, park, and forward. */
export class Forwarder {
  constructor(
    private readonly context: AttemptContext,
    readonly timeouts: Timeouts,
  ) {}

  /** The dispatch's timeout, else a hook's, else the tool's, else the server's. */
  timeoutOf(call: Call): number {
    const { timeoutMs, approvalTimeoutMs } = this.timeouts;
    const usual = call.spec.timeoutMs ?? (call.spec.interactive ? approvalTimeoutMs : timeoutMs);
    return call.options.timeoutMs ?? call.timeoutMs ?? usual;
  }

  /** How long the application's own hooks may take over a call. */
  hookTimeoutOf(call: Call): number {
    return call.options.timeoutMs ?? this.timeouts.timeoutMs;
  }

  /** Who would run the call now, or why nobody would. */
  route(call: Call): Listener | Failure {
    const { router } = this.context;
    const { name } = call.tool.spec;
    const wanted = call.options.listener;
    const listener = router.executor(call.conversation, name, wanted);
    if (listener && router.runs(listener, call.tool)) return listener;
    const home = router.home(call.conversation.id, name);
    let message = `No connected client can run "${name}" at the moment.`;
    if (listener) message = `The client that runs "${name}" has changed it since this call was checked.`;
    else if (wanted !== undefined) message = `No listener "${wanted}" that offers "${name}" is connected.`;
    else if (home) message = `"${name}" runs on "${home.name}" in this conversation, which is not connected.`;
    return fail(call, "no_listener", message);
  }

  forward(call: Call): Outcome | Promise<Outcome> {
    if (call.interruption) return fail(call, call.interruption.code, call.interruption.message);
    const { router, replies, watchers } = this.context;
    const listener = this.route(call);
    if ("ok" in listener) return listener;
    const { interactive } = call.spec;
    if (!interactive && !call.termsHoldOn(listener)) {
      return fail(call, "no_listener", "The client that this call was approved for has left. Make the call again.");
    }
    const errand = this.#errandOf(call);
    if (!interactive) router.settle(listener);

    const early = listener.early && call.key === call.id && replies.takeEarly(listener, call.id);
    if (early && (early.isError || !errand.question?.problemWith(early.output))) {
      call.executor = listener;
      call.acted = true;
      return outcomeOf(call, early);
    }
    if (call.terms?.mustAsk !== undefined && !(listener.approves && listener.link.can.includes("answer"))) {
      return fail(call, "no_listener", `The client that was to ask for this call's approval has left.`);
    }
    const backlog = interactive ? undefined : listener.link.backlogProblem?.(call.args);
    if (backlog) return fail(call, "limit_reached", backlog, { retryable: true });
    call.executor = interactive ? undefined : listener;
    watchers.show(call, interactive ? "waiting" : "running");
    return this.park(call, errand, listener);
  }

  /** Waits for a call that a server before this one forwarded. */
  rejoin(call: Call): Promise<Outcome> {
    this.context.watchers.show(call, call.spec.interactive ? "waiting" : "running");
    return this.park(call, this.#errandOf(call));
  }

  /** Parks an errand, and forwards it to `listener` or, if it is a question, to all who can answer. */
  park(call: Call, errand: Errand, listener?: Listener): Promise<Outcome> {
    if (!call.journal) return this.#park(call, errand, listener, NONE);
    return call.journal.park(errand, (inherited) => this.#park(call, errand, listener, inherited));
  }

  #park(call: Call, errand: Errand, listener: Listener | undefined, inherited: readonly Inherited[]): Promise<Outcome> {
    return new Promise((resolve) => {
      if (call.interruption) return resolve(fail(errand.subject, call.interruption.code, call.interruption.message));
      const { listeners } = call.conversation;
      const reachable = errand.question ? listeners.some(errand.question.shownTo) : listener?.left === false;
      // Only where the journal was consulted can the listeners have left since they were chosen.
      if (!reachable && inherited.length === 0)
        return resolve(fail(errand.subject, "disconnected", "The client has left."));
      const now = performance.now();
      const attempt = new Attempt(call, errand, this.context, resolve, now);
      for (const each of inherited) attempt.inherit(each);
      if (errand.question) for (const each of listeners) attempt.offerTo(each);
      else if (listener) attempt.deliverTo(listener, now);
    });
  }

  #errandOf(call: Call): Errand {
    const errand: Errand = { subject: call, name: call.spec.name, args: call.args, timeoutMs: this.timeoutOf(call) };
    if (call.spec.interactive) errand.question = questionOf(call);
    return errand;
  }
}

const NONE: readonly Inherited[] = [];

function questionOf(call: Call): Errand["question"] {
  const { name } = call.tool.spec;
  const wanted = call.options.listener;
  return {
    shownTo: (listener) =>
      listener.tools.get(name)?.spec.interactive === true &&
      (call.terms?.mustAsk === undefined || listener.approves) &&
      (wanted === undefined || listener.is(wanted)),
    problemWith: (output) => (name === "ask_user" ? answerProblem(call.args, output) : undefined),
  };
}
