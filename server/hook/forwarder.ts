import { answerProblem } from "../../protocol/builtin/ask-user.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import { Attempt, type AttemptParts } from "./attempt.js";
import { holdsOn } from "./authorization.js";
import type { Call } from "./call.js";
import type { Question } from "./delivery.js";
import { canApprove, type Listener } from "./listener.js";
import { fail, outcomeOf } from "./outcomes.js";
import type { ClientRequest, Inherited } from "./request.js";

const NONE: readonly Inherited[] = [];

/** The last step of a call that a client runs: choose the listener, park, and forward. */
export class Forwarder {
  constructor(private readonly parts: AttemptParts) {}

  /** Who would run the call now, or why nobody would. */
  route(call: Call): Listener | Failure {
    const { router } = this.parts;
    const { name } = call.tool.spec;
    const wanted = call.options.listener;
    const listener = router.executor(call.conversation, name, wanted);
    if (listener && router.runs(listener, call.tool)) return listener;
    const home = router.absentHome(call.conversation, name);
    let message = `No connected client can run "${name}" at the moment.`;
    if (listener) message = `The client that runs "${name}" has changed it since this call was checked.`;
    else if (wanted !== undefined) message = `No listener "${wanted}" that offers "${name}" is connected.`;
    else if (home) message = home;
    return fail(call, "no_listener", message);
  }

  /** Chooses the call's executor. Gives an outcome instead if nobody can take the call, or its reply has come already. */
  assign(call: Call, question: Question | undefined): Listener | Outcome {
    if (call.interruption) return fail(call, call.interruption.code, call.interruption.message);
    const { router, replies } = this.parts;
    const listener = this.route(call);
    if ("ok" in listener) return listener;
    if (!question && !holdsOn(call.authorization, listener)) {
      return fail(call, "no_listener", "The client that this call was approved for has left. Make the call again.");
    }
    if (!question) router.makeHome(call.conversation, listener);

    const early = listener.early && call.key === call.id && replies.takeEarly(listener, call.id);
    if (early && (early.isError || !question?.problemWith(early.output))) {
      call.executor = listener;
      call.acted = true;
      return outcomeOf(call, early);
    }
    if (call.authorization.kind === "mustAsk" && !canApprove(listener)) {
      return fail(call, "no_listener", `The client that was to ask for this call's approval has left.`);
    }
    const backlog = question ? undefined : listener.peer.backlogProblem?.(call.args);
    if (backlog) return fail(call, "limit_reached", backlog, { retryable: true });
    call.executor = question ? undefined : listener;
    return listener;
  }

  /** Parks a request, and forwards it to `listener` or, if it is a question, to all who can answer. */
  park(call: Call, request: ClientRequest, listener?: Listener, inherited = NONE): Promise<Outcome> {
    return new Promise((resolve) => {
      const { owner, question } = request;
      if (call.interruption) return resolve(fail(owner, call.interruption.code, call.interruption.message));
      const { listeners } = call.conversation;
      const reachable = question ? listeners.some(question.shownTo) : listener?.left === false;
      // The caller may have waited for its store since it chose the listener.
      if (!reachable && inherited.length === 0) return resolve(fail(owner, "disconnected", "The client has left."));
      const now = performance.now();
      const attempt = new Attempt(call, request, this.parts, resolve, now);
      for (const each of inherited) attempt.inherit(each);
      if (question) for (const each of listeners) attempt.offerTo(each);
      else if (listener) attempt.deliverTo(listener, now);
    });
  }
}

/** For a call of an interactive tool: who is shown it, and what counts as an answer. */
export function questionOf(call: Call): Question {
  const { name } = call.tool.spec;
  const wanted = call.options.listener;
  return {
    shownTo: (listener) =>
      listener.tools.get(name)?.spec.interactive === true &&
      (call.authorization.kind !== "mustAsk" || listener.approves) &&
      (wanted === undefined || listener.is(wanted)),
    problemWith: (output) => (name === "ask_user" ? answerProblem(call.args, output) : undefined),
  };
}
