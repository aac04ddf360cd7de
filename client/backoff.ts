import type { ToolferryError } from "../protocol/errors.js";

/** How a client waits between attempts to connect again. */
export interface ReconnectOptions {
  /** The first wait: 100 ms by default. It doubles with each failure, and random jitter takes off up to half. */
  minDelayMs?: number;
  /** The longest wait: 10 s by default. Inside a resume window no wait is longer than a quarter of the window. */
  maxDelayMs?: number;
}

/** Errors after which another attempt would get the same refusal. */
const FINAL = ["unauthorized", "forbidden", "revoked", "bad_message"];
/**
 * Errors that can recur right after a successful handshake, so the handshake does not reset the backoff. `replaced` can
 * come from this client's own abandoned attempt, which the server admitted late.
 */
const RECURRING = ["limit_reached", "message_too_large", "internal_error", "token_expired", "replaced"];
/** A connection that lasted this long resets the backoff, whatever error ended it. */
const STABLE_MS = 5000;

/** Decides whether and when to connect again. */
export class Backoff {
  #failures = 0;
  #welcomedAt: number | undefined;

  constructor(
    private readonly options: ReconnectOptions,
    private readonly canRenewToken: boolean,
  ) {}

  welcomed(): void {
    this.#welcomedAt = performance.now();
  }

  /** How long to wait after this error, or nothing if trying again cannot succeed. */
  delayAfter(error: ToolferryError, resumeWindowMs: number | undefined): number | undefined {
    const welcomedAt = this.#welcomedAt;
    this.#welcomedAt = undefined;
    if (FINAL.includes(error.code) || (error.code === "token_expired" && !this.canRenewToken)) return undefined;
    if (error.code === "message_too_large" && welcomedAt === undefined) return undefined;
    const healthy =
      welcomedAt !== undefined && (!RECURRING.includes(error.code) || performance.now() - welcomedAt > STABLE_MS);
    if (healthy) this.#failures = 0;
    const { minDelayMs = 100, maxDelayMs = 10_000 } = this.options;
    const ceiling = Math.min(minDelayMs * 2 ** this.#failures++, maxDelayMs, (resumeWindowMs ?? Infinity) / 4);
    return ceiling * (0.5 + Math.random() / 2);
  }
}
