import { checkDuration, checkFlag, checkKeys, checkRange } from "../../../base/options.js";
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
  const unlimited = { perSecond: undefined, perTurn: undefined, perConversation: undefined };
  return {
    retry: withDefaults("guards.retry", options.retry, {
      retries: 2,
      minDelayMs: 200,
      maxDelayMs: 3000,
      maxRetryAfterMs: 60_000,
    }),
    breaker: withDefaults("guards.breaker", options.breaker, { failures: 7, minOpenMs: 5000, maxOpenMs: 120_000 }),
    loops: withDefaults<Required<LoopOptions>>("guards.loops", options.loops, {
      repeats: 3,
      reuseReads: false,
      windowMs: 30 * 60_000,
    }),
    budget: withDefaults<BudgetOptions>("guards.budget", options.budget, unlimited),
    timeouts,
  };
}

/** Reads an option that is off, on, or on with some numbers changed. */
export function withDefaults<T extends object>(
  owner: string,
  given: boolean | Partial<T> | undefined,
  defaults: T,
): T | undefined {
  if (given === undefined || given === false) return undefined;
  if (given === true) return defaults;
  checkKeys(owner, given, Object.keys(defaults));
  const set = Object.entries(given).filter(([, value]) => value !== undefined);
  for (const [name, value] of set) {
    if (typeof defaults[name as keyof T] === "boolean") checkFlag(`${owner}.${name}`, value);
    else if (name.endsWith("Ms")) checkDuration(`${owner}.${name}`, value as number);
    else {
      checkRange(`${owner}.${name}`, value as number, name === "retries" ? 0 : 1);
      if (!Number.isInteger(value)) throw new RangeError(`${owner}.${name} must be a whole number, not ${value}.`);
    }
  }
  const merged = { ...defaults, ...Object.fromEntries(set) };
  for (const [name, value] of set) {
    const ceiling = name.replace(/^min/, "max");
    if (Number(value) > Number(merged[ceiling]))
      throw new RangeError(`${owner}.${name} is ${value}, which is over ${ceiling} (${merged[ceiling]}).`);
  }
  return merged;
}
