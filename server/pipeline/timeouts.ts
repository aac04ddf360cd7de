import type { Call } from "../hook/call.js";
import type { ToolHookOptions } from "../hook/options.js";

/** How long each call may take. */
export class Timeouts {
  readonly timeoutMs: number;
  readonly approvalTimeoutMs: number;
  readonly #waitForClientMs: number;
  readonly #chosen = new WeakMap<Call, number>();

  constructor({ timeoutMs = 300_000, approvalTimeoutMs = 3_600_000 }: ToolHookOptions, waitForClientMs = 0) {
    this.#waitForClientMs = waitForClientMs;
    this.timeoutMs = timeoutMs;
    this.approvalTimeoutMs = approvalTimeoutMs;
  }

  /** The dispatch's timeout, else one that a stage chose, else the tool's, else the server's. */
  of(call: Call): number {
    const { options, spec } = call;
    const usual = spec.timeoutMs ?? (spec.interactive ? this.approvalTimeoutMs : this.timeoutMs);
    return options.timeoutMs ?? this.#chosen.get(call) ?? usual;
  }

  /** How long one of the application's hooks may take over a call. */
  ofHooks(call: Call): number {
    return call.options.timeoutMs ?? this.timeoutMs;
  }

  /** How long a call may wait, in all, for clients that are not there. */
  ofClientWait(call: Call): number {
    return call.options.waitForClientMs ?? this.#waitForClientMs;
  }

  /** Replaces the tool's and the server's timeout for one call. */
  choose(call: Call, ms: number): void {
    this.#chosen.set(call, ms);
  }

  isChosen(call: Call): boolean {
    return this.#chosen.has(call);
  }
}
