import { ToolferryError } from "../protocol/errors.js";
import { MAX_TIMER_MS } from "../protocol/limits.js";
import { type DialOptions, fetchToken } from "./dial.js";
import type { Request } from "./requests.js";

/** The shortest wait between refreshes, in case the token function keeps giving a token that is about to expire. */
const MIN_DELAY_MS = 50;

/** Renews the token before it expires. */
export class TokenRefresher {
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** The latest refresh. The next waits for it, since the server takes one at a time. */
  #last: Promise<unknown> = Promise.resolve();
  #epoch = 0;
  #abandon: ((error: ToolferryError) => void) | undefined;

  constructor(
    private readonly options: DialOptions,
    private readonly request: (frame: Request) => Promise<unknown>,
    private readonly report: (error: ToolferryError) => void,
  ) {}

  refresh(given?: string): Promise<void> {
    const run = async (): Promise<void> => {
      const token = given ?? (await this.#fetch());
      if (token === undefined) throw new TypeError("refreshToken needs a token.");
      // The token is stored before the server answers, because an offline client needs the new token to reconnect.
      const before = this.options.token;
      if (typeof before !== "function") this.options.token = token;
      await this.request({ type: "Refresh", token }).catch((error) => {
        this.options.token = before;
        throw error;
      });
    };
    const done = this.#last.then(run);
    this.#last = done.catch(() => {});
    return done;
  }

  /** Schedules a refresh for halfway through the token's life, which leaves time for several retries. */
  schedule(expiresInMs: number | undefined): void {
    this.stop();
    if (expiresInMs === undefined || typeof this.options.token !== "function") return;
    const epoch = this.#epoch;
    const delay = Math.min(Math.max(expiresInMs / 2, MIN_DELAY_MS), MAX_TIMER_MS);
    this.#timer = setTimeout(() => {
      this.refresh().catch((error) => {
        if (epoch !== this.#epoch) return;
        this.schedule(expiresInMs - delay);
        if (error instanceof ToolferryError) this.report(error);
      });
    }, delay);
  }

  stop(): void {
    this.#epoch++;
    clearTimeout(this.#timer);
  }

  /** Stops refreshing, and rejects a refresh that is waiting for the token function. */
  close(error: ToolferryError): void {
    this.stop();
    this.#abandon?.(error);
  }

  /** Calls the token function with a time limit, since a call that never answers would hold up every later refresh. */
  async #fetch(): Promise<string | undefined> {
    const { token, connectTimeoutMs } = this.options;
    const late = `The token function gave no answer (connectTimeoutMs = ${connectTimeoutMs}).`;
    let timer: ReturnType<typeof setTimeout> | undefined;
    try {
      return await new Promise((resolve, reject) => {
        timer = setTimeout(() => reject(new ToolferryError("token_unavailable", late)), connectTimeoutMs);
        this.#abandon = reject;
        fetchToken(token).then(resolve, reject);
      });
    } finally {
      clearTimeout(timer);
    }
  }
}
