import { checkAtMost, checkDuration, checkFlag, checkKeys, countFrom, readGroup } from "../../../base/options.js";
import { isRecord } from "../../../protocol/value.js";

/** Repeats a call whose failure is retryable, if its tool is idempotent or it did not run. */
export interface RetryOptions {
  /** After the first attempt: 2 by default. */
  retries?: number;
  /** The first wait, which doubles: 200 ms by default. Up to half of each wait is left to chance. */
  minDelayMs?: number;
  /** 3 s by default. */
  maxDelayMs?: number;
  /** A tool that asks for a longer wait than this is not retried: 60 s by default. */
  maxRetryAfterMs?: number;
}

/** Stops calling a tool that keeps failing. */
export interface BreakerOptions {
  /** Timeouts or execution failures in a row: 7 by default. */
  failures?: number;
  /** How long it first stays open, doubling with each failed probe: 5 s by default. */
  minOpenMs?: number;
  /** 120 s by default. */
  maxOpenMs?: number;
}

/** Stops a model that repeats a call and gets the same result. */
export interface LoopOptions {
  /** How often the same call may give the same result: 3 by default. The next is not run. */
  repeats?: number;
  /** Give a read its recent result once more, marked as reused, before refusing it. */
  reuseReads?: boolean;
  /** A count lapses this long after the call last ran, since the world may have changed: 30 minutes by default. */
  windowMs?: number;
}

/** How many calls a conversation may make, its sub-agents included. */
export interface BudgetOptions {
  /** On average. As many may be made at once after a second of rest. */
  perSecond?: number;
  /** For each `turnId` or, without one, each batch. */
  perTurn?: number;
  /** Until the conversation's `forget()`. */
  perConversation?: number;
}

/** Each guard is off unless it is named here. `true` takes its defaults. */
export interface GuardOptions {
  /** Repeats a failed call where that is safe. */
  retry?: boolean | RetryOptions;
  /** Refuses a tool that keeps failing, with `circuit_open`. */
  breaker?: boolean | BreakerOptions;
  /** Refuses a call that keeps giving the same result, with `loop_detected`. */
  loops?: boolean | LoopOptions;
  /** Limits the number of calls. It has no defaults. */
  budget?: BudgetOptions;
  /** By a tool's `category` or, failing that, its effect. A tool's own `timeoutMs` wins. */
  timeouts?: Record<string, number>;
}

export interface Guards {
  retry: Required<RetryOptions> | undefined;
  breaker: Required<BreakerOptions> | undefined;
  loops: Required<LoopOptions> | undefined;
  budget: BudgetOptions | undefined;
  timeouts: ReadonlyMap<string, number> | undefined;
}

export function readGuards(given: GuardOptions | "recommended" = {}): Guards {
  if (typeof given === "string" && given !== "recommended")
    throw new TypeError('guards must be "recommended" or an object.');
  const options: GuardOptions = given === "recommended" ? { retry: true, breaker: true, loops: true } : given;
  checkKeys("guards", options, ["retry", "breaker", "loops", "budget", "timeouts"]);
  for (const name of ["budget", "timeouts"] as const) {
    if (options[name] !== undefined && !isRecord(options[name]))
      throw new TypeError(`guards.${name} has no defaults, so it must be an object of numbers.`);
  }
  const timeouts = options.timeouts && new Map(Object.entries(options.timeouts));
  for (const [category, ms] of timeouts ?? []) checkDuration(`guards.timeouts.${category}`, ms);
  return {
    retry: readRetry(options.retry),
    breaker: readBreaker(options.breaker),
    loops: readGroup<Required<LoopOptions>>(
      "guards.loops",
      options.loops,
      { repeats: 3, reuseReads: false, windowMs: 30 * 60_000 },
      { repeats: countFrom(1), reuseReads: checkFlag, windowMs: checkDuration },
    ),
    budget: readGroup<BudgetOptions>(
      "guards.budget",
      options.budget,
      {},
      { perSecond: countFrom(1), perTurn: countFrom(1), perConversation: countFrom(1) },
    ),
    timeouts,
  };
}

function readRetry(given: GuardOptions["retry"]): Guards["retry"] {
  const retry = readGroup(
    "guards.retry",
    given,
    { retries: 2, minDelayMs: 200, maxDelayMs: 3000, maxRetryAfterMs: 60_000 },
    { retries: countFrom(0), minDelayMs: checkDuration, maxDelayMs: checkDuration, maxRetryAfterMs: checkDuration },
  );
  if (retry && typeof given === "object")
    checkAtMost("guards.retry.minDelayMs", given.minDelayMs, "maxDelayMs", retry.maxDelayMs);
  return retry;
}

function readBreaker(given: GuardOptions["breaker"]): Guards["breaker"] {
  const breaker = readGroup(
    "guards.breaker",
    given,
    { failures: 7, minOpenMs: 5000, maxOpenMs: 120_000 },
    { failures: countFrom(1), minOpenMs: checkDuration, maxOpenMs: checkDuration },
  );
  if (breaker && typeof given === "object")
    checkAtMost("guards.breaker.minOpenMs", given.minOpenMs, "maxOpenMs", breaker.maxOpenMs);
  return breaker;
}
