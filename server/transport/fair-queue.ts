/** Something that waits in a {@link FairQueue}. */
export interface Share {
  /** The time that it has been given, on its queue's clock. */
  usedMs: number;
  queued: boolean;
}

/** Start-time fair queuing: the share that has been given the least time goes first. Being idle earns no credit. */
export class FairQueue<T extends Share> {
  /** Sorted so that the next to be served is last. */
  readonly #waiting: T[] = [];
  #clockMs = 0;

  get length(): number {
    return this.#waiting.length;
  }

  add(share: T): void {
    if (share.queued) return;
    share.queued = true;
    share.usedMs = Math.max(share.usedMs, this.#clockMs);
    let low = 0;
    for (let high = this.#waiting.length; low < high; ) {
      const middle = (low + high) >> 1;
      if ((this.#waiting[middle] as T).usedMs > share.usedMs) low = middle + 1;
      else high = middle;
    }
    this.#waiting.splice(low, 0, share);
  }

  take(): T | undefined {
    const share = this.#waiting.pop();
    if (share) share.queued = false;
    return share;
  }

  /** Records that a share, whether it waited or not, has been served for `ms`. */
  charge(share: T, ms: number): void {
    this.#clockMs = Math.max(share.usedMs, this.#clockMs);
    share.usedMs = this.#clockMs + ms;
  }
}
