/** Asked again this often, so that drift between the two clocks stays small. */
const FRESH_MS = 60_000;

/** A moment on both of this machine's clocks. */
export interface Moment {
  monotonic: number;
  wall: number;
}

export const moment = (): Moment => ({ monotonic: performance.now(), wall: Date.now() });

/** The latest that it can now be on the server's clock, which need not agree with ours in any way. */
export class ServerClock {
  #serverTime = 0;
  #askedAt = moment();

  /** The server said `serverTime` in answer to something sent at `askedAt`. */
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

  /** The monotonic clock may stop during sleep, and the wall clock may be set back: whichever ran further counts. */
  get #elapsed(): number {
    return Math.max(performance.now() - this.#askedAt.monotonic, Date.now() - this.#askedAt.wall);
  }
}
