import type { Person } from "../../protocol/approval.js";
import type { Failure } from "../../protocol/outcome.js";
import { fail, type OutcomeOwner } from "./outcomes.js";

/** Why a call is being ended from outside. */
export interface Interruption {
  code: "cancelled" | "timeout" | "approval_timeout" | "unavailable";
  message: string;
  /** The person who stopped the call. */
  by?: Person;
}

export interface WaitLimit {
  ms: number;
  expired(): Failure;
}

/** How long a shielded wait may go on after its call is interrupted. */
const SHIELD_GRACE_MS = 1000;

/** What one call is waiting for. Most calls wait only for their reply, and never make one of these. */
export class Waits {
  /** How many waits have begun. */
  count = 0;
  /** While true, new waits get a moment to finish when they are interrupted. */
  shielded = false;
  readonly personHandlers: ((waiting: boolean) => void)[] = [];
  readonly #open = new Set<(interruption: Interruption) => void>();
  #people = 0;

  constructor(private readonly owner: OutcomeOwner & { readonly interruption: Interruption | undefined }) {}

  wait<T>(work: T | Promise<T>, limit: WaitLimit | undefined): Promise<{ value: T } | Failure> {
    const { shielded, owner } = this;
    this.count++;
    return new Promise((resolve, reject) => {
      let timer = limit && setTimeout(() => end(() => resolve(limit.expired())), limit.ms);
      const interrupt = ({ code, message }: Interruption): void => {
        const stop = (): void => end(() => resolve(fail(owner, code, message)));
        if (!shielded) return stop();
        clearTimeout(timer);
        timer = setTimeout(stop, SHIELD_GRACE_MS);
      };
      const end = (settle: () => void): void => {
        if (!this.#open.delete(interrupt)) return;
        clearTimeout(timer);
        settle();
      };
      this.#open.add(interrupt);
      Promise.resolve(work).then(
        (value) => end(() => resolve({ value })),
        (error) => end(() => reject(error)),
      );
      if (owner.interruption) interrupt(owner.interruption);
    });
  }

  interrupt(interruption: Interruption): void {
    for (const interrupt of this.#open) interrupt(interruption);
  }

  /** Counts one more or one fewer person. True if that began or ended the call's wait for people. */
  countPerson(waiting: boolean): boolean {
    const before = this.#people;
    this.#people += waiting ? 1 : -1;
    if (before > 0 && this.#people > 0) return false;
    for (const handler of this.personHandlers) handler(waiting);
    return true;
  }
}
