import type { ClientNeed } from "../../protocol/outcome.js";

/** Where a call is in its life, as watchers see it. `waiting` means waiting for a person, or for a client. */
export type CallPhase = "pending" | "waiting" | "running" | "finished";

/** What a `waiting` call waits for: a client that is not there, or a person who is being asked for an approval. */
export interface WaitCause {
  need?: ClientNeed;
  askedOn?: "executor" | "listeners" | "server";
}

/** A call's phase, and how much of its life it has spent running. */
export class CallClock {
  readonly startedAt = performance.now();
  cause: WaitCause | undefined;
  #phase: CallPhase = "pending";
  #runningSince: number | undefined;
  #ranMs = 0;

  get phase(): CallPhase {
    return this.#phase;
  }

  get elapsedMs(): number {
    return performance.now() - this.startedAt;
  }

  /** Time spent running, as against waiting for checks, a turn or a person. */
  get runningMs(): number {
    return this.#ranMs + (this.#runningSince === undefined ? 0 : performance.now() - this.#runningSince);
  }

  enter(phase: CallPhase, cause: WaitCause | undefined): void {
    this.cause = cause;
    this.stop();
    this.#phase = phase;
    this.resume();
  }

  /** Stops counting running time, without changing the phase. */
  stop(): void {
    this.#ranMs = this.runningMs;
    this.#runningSince = undefined;
  }

  resume(): void {
    if (this.#phase === "running") this.#runningSince = performance.now();
  }
}
