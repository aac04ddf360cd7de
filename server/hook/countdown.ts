/** A timer that can be paused. */
export class Countdown<Owner> {
  /** While it runs, when it ends; while it is paused, how long it has left. */
  #time: number;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    ms: number,
    private readonly expired: (owner: Owner) => void,
    private readonly owner: Owner,
    now?: number,
  ) {
    this.#time = ms;
    this.resume(now);
  }

  /** Whole milliseconds. */
  left(now = performance.now()): number {
    return Math.max(0, Math.round(this.#timer ? this.#time - now : this.#time));
  }

  pause(): void {
    this.#time = this.left();
    this.stop();
  }

  resume(now = performance.now()): void {
    this.#timer = setTimeout(this.expired, Math.max(0, this.#time), this.owner);
    this.#time += now;
  }

  unref(): void {
    this.#timer?.unref();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}
