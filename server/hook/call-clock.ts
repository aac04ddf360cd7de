import type { ClientNeed } from "../../protocol/outcome.js";

/** Where a call is in its life, as watchers see it. `waiting` means waiting for a person, or for a client. */
export type CallPhase = "pending" | "waiting" | "running" | "finished";

/** A call's phase, and how much of its life it has spent running. */
export class CallClock {
  readonly startedAt = performance.now();
  /** What a `waiting` call lacks a client for. */
  need: ClientNeed | undefined;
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

  enter(phase: CallPhase, need: ClientNeed | undefined): void {
    this.need = need;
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
