import { boundedCache } from "../../base/bounded-cache.js";
import { sizeOf } from "../../base/values.js";
import type { Outcome, Ran } from "../../protocol/outcome.js";
import type { Call } from "./call.js";
import type { EarlyAllowance } from "./early-allowance.js";
import { fail } from "./outcomes.js";

interface Identity {
  fingerprint: string;
  turnId: string | undefined;
}

/** A note of a lost outcome takes about 300 bytes. */
const MAX_NOTES = 100_000;

/** The outcomes of `forward()`, until a dispatch collects them. They outlive their listeners. */
export class Uncollected {
  readonly #held = new Map<string, Identity & { outcome: Outcome; release(): void }>();
  /** For each outcome that had to be dropped, a note that its call was made, so that collecting does not run it again. */
  readonly #lost = boundedCache<string, Identity & { ran: Ran; why: string }>({ maxEntries: MAX_NOTES });

  constructor(private readonly early: EarlyAllowance) {}

  keep(call: Call, outcome: Outcome): void {
    const key = keyOf(call);
    const identity = { fingerprint: call.fingerprint, turnId: call.options.turnId };
    const ran = outcome.error?.ran ?? "yes";
    const bytes = sizeOf(outcome);
    const problem = this.early.problem(bytes);
    if (problem) return void this.#lost.set(key, { ...identity, ran, why: problem });
    const release = this.early.hold(bytes, (why) => {
      this.#discard(key);
      this.#lost.set(key, { ...identity, ran, why });
    });
    this.#held.set(key, { ...identity, outcome, release });
  }

  /** Whether this very call has been forwarded already. */
  has(call: Call): boolean {
    const found = this.#held.get(keyOf(call)) ?? this.#lost.get(keyOf(call));
    return found !== undefined && isSame(found, call);
  }

  /** The outcome, if this is the very call that was forwarded. Any other call of that id discards it. */
  take(call: Call): Outcome | undefined {
    if (this.#held.size === 0 && this.#lost.size === 0) return undefined;
    const key = keyOf(call);
    const [held, lost] = [this.#held.get(key), this.#lost.get(key)];
    this.#discard(key);
    if (held && isSame(held, call)) return held.outcome;
    if (!lost || !isSame(lost, call)) return undefined;
    const message = `This call was started earlier, and its result is no longer held. ${lost.why}.`;
    return fail(call, "unavailable", message, { ran: lost.ran, retryable: false });
  }

  forget(conversationId: string): void {
    const start = `[${JSON.stringify(conversationId)},`;
    for (const key of this.#held.keys()) if (key.startsWith(start)) this.#discard(key);
  }

  clear(): void {
    for (const key of this.#held.keys()) this.#discard(key);
    this.#lost.clear();
  }

  #discard(key: string): void {
    this.#held.get(key)?.release();
    this.#held.delete(key);
    this.#lost.delete(key);
  }
}

const keyOf = (call: Call): string => JSON.stringify([call.conversation.id, call.key]);

const isSame = (identity: Identity, call: Call): boolean =>
  identity.turnId === call.options.turnId && identity.fingerprint === call.fingerprint;
