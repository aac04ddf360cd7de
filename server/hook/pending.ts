import { forgetSource } from "../../base/codec/large-value.js";
import { errorFields, type Logger } from "../../base/log.js";
import { checkDuration, checkFunction, checkKeys, checkRange, checkSignal, isId } from "../../base/options.js";
import { type Limits, MAX_ID_LENGTH, MAX_TIMER_MS, overLimit } from "../../protocol/limits.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import { Call, type CallOrigin, type DispatchOptions, type ToolCall } from "./call.js";
import type { Conversations } from "./conversations.js";
import { acknowledge } from "./delivery.js";
import type { EarlyAllowance } from "./early-allowance.js";
import { fail } from "./outcomes.js";
import type { Replies } from "./replies.js";
import { timedOut } from "./request.js";
import { onAbort } from "./signals.js";
import { Uncollected } from "./uncollected.js";
import type { Interruption } from "./waits.js";
import type { Watchers } from "./watchers.js";

/** Takes a call from the pending map to its outcome. */
export type Run = (call: Call) => Outcome | Promise<Outcome>;

/** What is done with a dispatched call. The pipeline implements it. */
export interface Runner {
  run: Run;
  /** For a call with a `turnId` that gets no entry: what its turn has recorded for it, or else its refusal. */
  recall(call: Call, refusal: Failure): Promise<Outcome>;
}

interface PendingParts {
  limits: Limits;
  log: Logger;
  conversations: Conversations;
  replies: Replies;
  watchers: Watchers;
  early: EarlyAllowance;
}

export const CANCELLED: Interruption = { code: "cancelled", message: "The call was cancelled." };
export const DISPATCH_OPTION_KEYS = ["timeoutMs", "signal", "turnId", "onProgress", "listener", "waitForClientMs"];
export const NO_RESULT = new Set<string | undefined>(["timeout", "cancelled", "disconnected", "unavailable"]);

/** The pending map's rules: which dispatch gets an id, which joins another, and when the id is free again. */
export class Pending {
  count = 0;
  /** Once set, no new call is taken. */
  closing = false;
  #onIdle: (() => void)[] = [];

  readonly #uncollected: Uncollected;
  /** The running calls that `forward()` started, until a dispatch joins them. */
  readonly #forwarded = new WeakSet<Call>();

  constructor(private readonly parts: PendingParts) {
    this.#uncollected = new Uncollected(parts.early);
  }

  /** Rejects only for options that the programmer got wrong. */
  dispatch(
    runner: Runner,
    conversationId: string,
    toolCall: ToolCall,
    options: DispatchOptions,
    origin?: CallOrigin,
  ): Promise<Outcome> {
    let call: Call;
    try {
      call = this.#read(conversationId, toolCall, options, origin);
    } catch (error) {
      return Promise.reject(error);
    }
    const running = call.conversation.calls.get(call.key);
    if (running && this.#isSame(running, call)) return this.#join(running, call);
    const collected = running ? undefined : this.#uncollected.take(call);
    if (collected) return Promise.resolve(collected);
    const refusal = running ? duplicate(call) : this.#refusal(call);
    return refusal ? this.#turnAway(runner, call, refusal) : this.#start(runner, call);
  }

  /** Starts a call for a later dispatch to collect. Returns its failure if it cannot even be taken. */
  forward(
    runner: Runner,
    conversationId: string,
    toolCall: ToolCall,
    options: DispatchOptions,
    origin?: CallOrigin,
  ): Failure | undefined {
    const call = this.#read(conversationId, toolCall, options, origin);
    const running = call.conversation.calls.get(call.key);
    if (running) return this.#isSame(running, call) ? undefined : duplicate(call);
    if (this.#uncollected.has(call)) return undefined;
    this.#uncollected.take(call);
    const full = this.parts.early.problem(0);
    const refusal = full ? fail(call, "limit_reached", `${full}.`) : this.#refusal(call);
    if (refusal) return refusal;
    this.#forwarded.add(call);
    this.#start(runner, call);
    return undefined;
  }

  /** Cancels the open calls of a conversation, or of one sub-agent and those below it, and waits for their outcomes. */
  async cancel(conversationId: string, childId: string | undefined): Promise<void> {
    await this.interrupt(conversationId, (call) => call.isWithin(childId), CANCELLED);
  }

  /** Ends some of a conversation's open calls, and resolves with their number once they have their outcomes. */
  async interrupt(conversationId: string, which: (call: Call) => boolean, why: Interruption): Promise<number> {
    const calls = [...this.parts.conversations.find(conversationId).calls.values()].filter(which);
    for (const call of calls) {
      // A person's stop is recorded as their refusal is, so that repeating the turn does not start the call.
      if (why.by) call.acted = true;
      call.interrupt(why);
    }
    // A call whose dispatch is still on the stack has no promise yet.
    await Promise.resolve();
    await Promise.all(calls.map((call) => call.outcome));
    return calls.length;
  }

  /** Resolves when no call is pending. */
  idle(): Promise<void> {
    return this.count === 0 ? Promise.resolve() : new Promise((resolve) => this.#onIdle.push(resolve));
  }

  /** Drops a conversation's outcomes that nobody has collected. */
  forget(conversationId: string): void {
    this.#uncollected.forget(conversationId);
  }
  clear(): void {
    this.#uncollected.clear();
  }

  #isSame(running: Call, call: Call): boolean {
    const { turnId } = call.options;
    if (turnId !== running.options.turnId || (turnId === undefined && !this.#forwarded.has(running))) return false;
    return running.fingerprint === call.fingerprint;
  }

  #read(conversationId: string, toolCall: ToolCall, options: DispatchOptions, origin: CallOrigin | undefined): Call {
    checkDispatchOptions("dispatch", options, DISPATCH_OPTION_KEYS);
    return new Call(this.parts.conversations.find(conversationId), toolCall, options, origin, this.parts.limits);
  }

  #refusal(call: Call): Failure | undefined {
    const { limits } = this.parts;
    const { turnId, signal } = call.options;
    if (!isId(call.conversation.id)) return invalid(call, "conversation id");
    if (!isId(call.id)) return invalid(call, "call id");
    if (turnId !== undefined && !isId(turnId)) return invalid(call, "turnId, where it has one,");
    if (call.problem?.code === "invalid_call") return fail(call, call.problem.code, call.problem.message);
    if (signal?.aborted) return fail(call, CANCELLED.code, CANCELLED.message);
    if (call.parent && !call.parent.running?.nested) return fail(call, "cancelled", "The call that made it has ended.");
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
  async #turnAway(runner: Runner, call: Call, refusal: Failure): Promise<Outcome> {
    if (!isId(call.conversation.id) || !isId(call.id)) return refusal;
    if (!this.closing && !call.conversation.calls.has(call.key)) this.#retireId(call, refusal);
    const outcome = isId(call.options.turnId) ? await runner.recall(call, refusal) : refusal;
    forgetSource(outcome.output);
    this.parts.watchers.turnedAway(call, outcome);

    return outcome;
  }

  /** Makes sure that no reply to this call, early or late, is taken for the next call with the same id. */
  #retireId(call: Call, outcome: Outcome): void {
    const { early, replies } = this.parts;
    if (early.count > 0) for (const listener of call.conversation.listeners) replies.takeEarly(listener, call.id);
    if (outcome.error && NO_RESULT.has(outcome.error.code)) replies.noteUnanswered(call);
  }

  #start(runner: Runner, call: Call): Promise<Outcome> {
    const { conversations, watchers } = this.parts;
    const { signal } = call.options;
    conversations.retain(call.conversation);
    call.conversation.calls.set(call.key, call);
    this.count++;
    call.parent?.running?.nested?.add(call);
    const unwatch = signal && onAbort(signal, () => call.interrupt(CANCELLED));
    const finish = (outcome: Outcome): Outcome => {
      unwatch?.();
      return this.#finish(call, outcome);
    };
    watchers.show(call, "pending");
    let outcome: Outcome | Promise<Outcome>;
    try {
      outcome = runner.run(call);
    } catch (error) {
      outcome = Promise.reject(error);
    }
    call.outcome = Promise.resolve(outcome).then(finish, (error) => finish(this.#broken(call, error)));
    return call.outcome;
  }

  #finish(call: Call, outcome: Outcome): Outcome {
    forgetSource(outcome.output);
    const { conversations, watchers } = this.parts;
    const { conversation } = call;
    outcome.durationMs = call.clock.elapsedMs;
    conversation.calls.delete(call.key);
    this.count--;
    call.parent?.running?.nested?.delete(call);
    call.endWaits(CANCELLED);
    acknowledge(call.answered);
    this.#retireId(call, outcome);
    // Where nothing was done for want of a listener, the dispatch that comes to collect may as well try.
    const worthKeeping = call.acted || outcome.error?.retryable !== true;
    if (worthKeeping && this.#forwarded.has(call)) this.#uncollected.keep(call, outcome);
    watchers.show(call, "finished", outcome);
    conversations.release(conversation);
    if (this.count === 0 && this.#onIdle.length > 0) for (const resolve of this.#onIdle.splice(0)) resolve();
    return outcome;
  }

  /**
   * Gives a second dispatch the outcome of the same call. A dispatch that collects a `forward()` owns the call from
   * then on, so its signal and timeout end the call. A dispatch that joins by `turnId` can only stop waiting.
   */
  #join(running: Call, joiner: Call): Promise<Outcome> {
    const { signal, timeoutMs, onProgress } = joiner.options;
    const owns = this.#forwarded.delete(running);
    return new Promise((resolve) => {
      const settle = (outcome: Outcome): void => {
        clearTimeout(timer);
        unwatch?.();
        unfollow?.();
        resolve(outcome);
      };
      const stop = (interruption: Interruption): void => {
        if (owns) running.interrupt(interruption);
        else settle(fail(joiner, interruption.code, interruption.message, { ran: "maybe" }));
      };
      const expire = (): void => stop({ code: "timeout", message: timedOut(joiner.name, timeoutMs ?? 0) });
      const timer = timeoutMs === undefined ? undefined : setTimeout(expire, timeoutMs);
      const unwatch = signal && onAbort(signal, () => stop(CANCELLED));
      const unfollow = onProgress && this.parts.watchers.followProgress(running, onProgress);
      // The first dispatch may still be on the stack, and have no promise yet.
      queueMicrotask(() => running.outcome.then(settle));
      if (signal?.aborted) stop(CANCELLED);
    });
  }

  /** A stage threw: a fault of ours, which must still end in one outcome. */
  #broken(call: Call, error: unknown): Failure {
    const fields = { conversationId: call.conversation.id, callId: call.id, ...errorFields(error) };
    this.parts.log.error(fields, "a call failed inside the server");
    const details = { ran: call.acted ? "maybe" : "no", retryable: false } as const;
    call.interrupt({ code: "unavailable", message: "The server failed." });
    return fail(call, "unavailable", "The server failed while handling the call.", details);
  }
}

export function checkDispatchOptions(owner: string, options: DispatchOptions, keys: readonly string[]): void {
  checkKeys(owner, options, keys);
  checkRange("timeoutMs", options.timeoutMs, 1, MAX_TIMER_MS);
  checkDuration("waitForClientMs", options.waitForClientMs, 0);
  checkSignal(options.signal);
  checkFunction("onProgress", options.onProgress);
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
