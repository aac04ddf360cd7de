import { callSafely } from "../../base/emitter.js";
import { checkFunction, checkKeys, checkRange, checkSignal, isId } from "../../base/options.js";
import { type Limits, MAX_ID_LENGTH, MAX_TIMER_MS, overLimit } from "../../protocol/limits.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import { errorFields, type Logger } from "../log.js";
import { timedOut } from "./attempt.js";
import { Call, type CallOrigin, type DispatchOptions, type Interruption, type ToolCall } from "./call.js";
import { acknowledge } from "./delivery.js";
import type { EarlyBudget } from "./early-budget.js";
import { fail } from "./outcomes.js";
import type { Replies } from "./replies.js";
import type { Roster } from "./roster.js";
import { onAbort } from "./signals.js";
import type { Uncollected } from "./uncollected.js";
import type { Watchers } from "./watchers.js";

/** Takes a call that holds its id to its outcome. */
export type Run = (call: Call) => Outcome | Promise<Outcome>;

interface PendingContext {
  limits: Limits;
  log: Logger;
  roster: Roster;
  replies: Replies;
  watchers: Watchers;
  budget: EarlyBudget;
  uncollected: Uncollected;
  run: Run;
  /** What is on record for a refused call with a `turnId`, or else its refusal. */
  recall(call: Call, refusal: Failure): Promise<Outcome>;
  /** Each call that has valid ids, as it ends. */
  finished(call: Call, outcome: Outcome): void;
}

export const CANCELLED: Interruption = { code: "cancelled", message: "The call was cancelled." };
export const DISPATCH_OPTION_KEYS = ["timeoutMs", "signal", "turnId", "onProgress", "listener"];
export const NO_RESULT = new Set<string | undefined>(["timeout", "cancelled", "disconnected", "unavailable"]);

/** The pending map's front door: which dispatch gets an id, which joins another, and when the id is free again. */
export class Pending {
  count = 0;
  /** Once set, no new call is taken. */
  closing = false;
  #onIdle: (() => void)[] = [];

  constructor(private readonly context: PendingContext) {}

  /** Rejects only for options that the programmer got wrong. */
  dispatch(conversationId: string, request: ToolCall, options: DispatchOptions, origin?: CallOrigin): Promise<Outcome> {
    let call: Call;
    try {
      call = this.#read(conversationId, request, options, origin);
    } catch (error) {
      return Promise.reject(error);
    }
    const running = call.conversation.calls.get(call.key);
    if (running && isSame(running, call)) return this.#join(running, call);
    const collected = running ? undefined : this.context.uncollected.take(call);
    if (collected) return Promise.resolve(collected);
    const refusal = running ? duplicate(call) : this.#refusal(call);
    return refusal ? this.#turnAway(call, refusal) : this.#start(call);
  }

  /** Starts a call for a later dispatch to collect. Returns its failure if it cannot even be taken. */
  forward(
    conversationId: string,
    request: ToolCall,
    options: DispatchOptions,
    origin?: CallOrigin,
  ): Failure | undefined {
    const call = this.#read(conversationId, request, options, origin);
    const running = call.conversation.calls.get(call.key);
    if (running) return isSame(running, call) ? undefined : duplicate(call);
    if (this.context.uncollected.has(call)) return undefined;
    this.context.uncollected.take(call);
    const full = this.context.budget.problem(0);
    const refusal = full ? fail(call, "limit_reached", `${full}.`) : this.#refusal(call);
    if (refusal) return refusal;
    call.uncollected = true;
    this.#start(call);
    return undefined;
  }

  /** Resolves when no call is pending. */
  idle(): Promise<void> {
    return this.count === 0 ? Promise.resolve() : new Promise((resolve) => this.#onIdle.push(resolve));
  }

  progress(call: Call, update: unknown): void {
    const report = (error: unknown): void => this.#logError(call, error, "an onProgress callback failed");
    this.context.watchers.progress(call, update);
    if (call.options.onProgress) callSafely(call.options.onProgress, update, report);
    for (const follower of call.followers ?? []) callSafely(follower, update, report);
  }

  #read(conversationId: string, request: ToolCall, options: DispatchOptions, origin: CallOrigin | undefined): Call {
    checkDispatchOptions("dispatch", options, DISPATCH_OPTION_KEYS);
    return new Call(this.context.roster.find(conversationId), request, options, origin, this.context.limits);
  }

  #refusal(call: Call): Failure | undefined {
    const { limits } = this.context;
    const { turnId, signal } = call.options;
    if (!isId(call.conversation.id)) return invalid(call, "conversation id");
    if (!isId(call.id)) return invalid(call, "call id");
    if (turnId !== undefined && !isId(turnId)) return invalid(call, "turnId, where it has one,");
    if (signal?.aborted) return fail(call, CANCELLED.code, CANCELLED.message);
    if (call.parent && !call.parent.clock) return fail(call, "cancelled", "The call that made it has ended.");
    // A server tool that is being drained may need further calls to finish.
    if (this.closing && !call.parent) return fail(call, "unavailable", "The server is shutting down.");
    let over: "maxPendingCalls" | "maxPendingCallsPerConversation";
    if (this.count >= limits.maxPendingCalls) over = "maxPendingCalls";
    else if (call.conversation.calls.size >= limits.maxPendingCallsPerConversation)
      over = "maxPendingCallsPerConversation";
    else return undefined;
    return fail(call, "limit_reached", `${overLimit("The number of pending calls", over, limits)}.`, {
      retryable: true,
    });
  }

  /** Ends a dispatch that gets no entry. A refusal says that the tool did not run, so a record that it did wins. */
  async #turnAway(call: Call, refusal: Failure): Promise<Outcome> {
    if (!isId(call.conversation.id) || !isId(call.id)) return refusal;
    if (!this.closing && !call.conversation.calls.has(call.key)) this.#retireId(call, refusal);
    const outcome = isId(call.options.turnId) ? await this.context.recall(call, refusal) : refusal;
    this.context.watchers.turnedAway(call, outcome);
    this.context.finished(call, outcome);
    return outcome;
  }

  /** No reply to this call, whether it has come or is still to come, is for the next call with its id. */
  #retireId(call: Call, outcome: Outcome): void {
    const { budget, replies } = this.context;
    if (budget.count > 0) for (const listener of call.conversation.listeners) replies.takeEarly(listener, call.id);
    if (outcome.error && NO_RESULT.has(outcome.error.code)) replies.noteUnanswered(call);
  }

  #start(call: Call): Promise<Outcome> {
    const { roster, watchers, run } = this.context;
    const { signal, turnId } = call.options;
    // Read now, while the arguments are still as the model gave them.
    if (turnId !== undefined || call.uncollected) void call.fingerprint;
    roster.retain(call.conversation);
    call.conversation.calls.set(call.key, call);
    this.count++;
    if (call.parent) call.parent.nested = (call.parent.nested ?? new Set()).add(call);
    const unwatch = signal && onAbort(signal, () => call.interrupt(CANCELLED));
    const finish = (outcome: Outcome): Outcome => {
      unwatch?.();
      return this.#finish(call, outcome);
    };
    watchers.show(call, "pending");
    let outcome: Outcome | Promise<Outcome>;
    try {
      outcome = run(call);
    } catch (error) {
      outcome = Promise.reject(error);
    }
    call.outcome = Promise.resolve(outcome).then(finish, (error) => finish(this.#broken(call, error)));
    return call.outcome;
  }

  #finish(call: Call, outcome: Outcome): Outcome {
    const { roster, watchers, uncollected, finished } = this.context;
    const { conversation } = call;
    outcome.durationMs = performance.now() - call.startedAt;
    conversation.calls.delete(call.key);
    this.count--;
    call.parent?.nested?.delete(call);
    call.endWaits(CANCELLED);
    acknowledge(call.answered);
    this.#retireId(call, outcome);
    // Where nothing was done for want of a listener, the dispatch that comes to collect may as well try.
    if (call.uncollected && (call.acted || outcome.error?.retryable !== true)) uncollected.keep(call, outcome);
    watchers.show(call, "finished", outcome);
    roster.release(conversation);
    finished(call, outcome);
    if (this.count === 0 && this.#onIdle.length > 0) for (const resolve of this.#onIdle.splice(0)) resolve();
    return outcome;
  }

  /**
   * Gives a second dispatch the outcome of the same call. One that collects a `forward()` owns the call from then
   * on, and its signal and timeout end it. One that joins by `turnId` can only stop waiting.
   */
  #join(running: Call, joiner: Call): Promise<Outcome> {
    const { signal, timeoutMs, onProgress } = joiner.options;
    const owns = running.uncollected;
    running.uncollected = false;
    return new Promise((resolve) => {
      const settle = (outcome: Outcome): void => {
        clearTimeout(timer);
        unwatch?.();
        if (onProgress) running.followers?.delete(onProgress);
        resolve(outcome);
      };
      const stop = (interruption: Interruption): void => {
        if (owns) running.interrupt(interruption);
        else settle(fail(joiner, interruption.code, interruption.message, { ran: "maybe" }));
      };
      const expire = (): void => stop({ code: "timeout", message: timedOut(joiner.name, timeoutMs ?? 0) });
      const timer = timeoutMs === undefined ? undefined : setTimeout(expire, timeoutMs);
      const unwatch = signal && onAbort(signal, () => stop(CANCELLED));
      if (onProgress) running.followers = (running.followers ?? new Set()).add(onProgress);
      // The first dispatch may still be on the stack, and have no promise yet.
      queueMicrotask(() => running.outcome.then(settle));
      if (signal?.aborted) stop(CANCELLED);
    });
  }

  /** A stage threw: a fault of ours, which must still end in one outcome. */
  #broken(call: Call, error: unknown): Failure {
    this.#logError(call, error, "a call failed inside the server");
    const details = { ran: call.acted ? "maybe" : "no", retryable: false } as const;
    call.interrupt({ code: "unavailable", message: "The server failed." });
    return fail(call, "unavailable", "The server failed while handling the call.", details);
  }

  #logError(call: Call, error: unknown, message: string): void {
    this.context.log.error({ conversationId: call.conversation.id, callId: call.id, ...errorFields(error) }, message);
  }
}

export function checkDispatchOptions(owner: string, options: DispatchOptions, keys: readonly string[]): void {
  checkKeys(owner, options, keys);
  checkRange("timeoutMs", options.timeoutMs, 1, MAX_TIMER_MS);
  checkSignal(options.signal);
  checkFunction("onProgress", options.onProgress);
}

function isSame(running: Call, call: Call): boolean {
  const { turnId } = call.options;
  if (turnId !== running.options.turnId || (turnId === undefined && !running.uncollected)) return false;
  return running.fingerprint === call.fingerprint;
}

function duplicate(call: Call): Failure {
  const { turnId } = call.options;
  if (turnId !== undefined && call.conversation.calls.get(call.key)?.options.turnId === turnId) return changed(call);
  return fail(call, "duplicate_call", "A call with this id is already pending in this conversation.");
}

/** The failure of a call that reuses a turn's id for something else. */
export function changed(call: Call): Failure {
  return fail(call, "invalid_call", "This turn already made a call with this id, but with another name or arguments.");
}

function invalid(call: Call, what: string): Failure {
  return fail(call, "invalid_call", `A call's ${what} must be a string of 1 to ${MAX_ID_LENGTH} characters.`);
}
