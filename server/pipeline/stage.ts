import type { Failure, Outcome } from "../../protocol/outcome.js";
import type { Call } from "../hook/call.js";
import type { Run } from "../hook/pending.js";

/**
 * One step of a call's way. It returns an outcome to stop the call, or `next(call)` to let it go on. A stage that
 * need not wait returns without a promise of its own; one that waits does so through `call.wait`, so that
 * cancelling works.
 */
export type Stage = (call: Call, next: Run) => Outcome | Promise<Outcome>;

/** A check that stops a call with a failure, or lets it pass. It need not see the outcome. */
export type Gate = (call: Call) => Failure | undefined | Promise<Failure | undefined>;

export function gate(check: Gate): Stage {
  return (call, next) => {
    const refusal = check(call);
    return refusal instanceof Promise ? refusal.then((found) => found ?? next(call)) : (refusal ?? next(call));
  };
}

/** Joins stages, leaving out those that are not configured. */
export function chain(stages: readonly (Stage | undefined)[], last: Run): Run {
  return stages.reduceRight<Run>((next, stage) => (stage ? (call) => stage(call, next) : next), last);
}

/** `then`, without the cost of a promise where the value is there already. */
export function after<T, R>(value: T | Promise<T>, change: (value: T) => R | Promise<R>): R | Promise<R> {
  return value instanceof Promise ? value.then(change) : change(value);
}
