/** The server's time is fetched again this often, so that drift between the two clocks stays small. */
const FRESH_MS = 60_000;

/** A moment on both of this machine's clocks. */
export interface Moment {
  monotonic: number;
  wall: number;
}

export const moment = (): Moment => ({ monotonic: performance.now(), wall: Date.now() });

/** An upper bound on the server's current time. The server's clock need not agree with this machine's. */
export class ServerClock {
  #serverTime = 0;
  #askedAt = moment();

  /** Takes the `serverTime` from the answer to a frame that was sent at `askedAt`. */
  set(serverTime: number, askedAt: Moment): void {
    this.#serverTime = serverTime;
    this.#askedAt = askedAt;
  }

  get now(): number {
    return this.#serverTime + this.#elapsed;
  }

  get stale(): boolean {
    return this.#elapsed > FRESH_MS;
  }

  /** The monotonic clock may stop during sleep, and the wall clock may be set back, so the larger reading counts. */
  get #elapsed(): number {
    return Math.max(performance.now() - this.#askedAt.monotonic, Date.now() - this.#askedAt.wall);
  }
}
