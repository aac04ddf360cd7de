import { type Limits, overLimit } from "../../protocol/limits.js";

/** The bounds that all results waiting for a dispatch share: count, bytes and age. */
export class EarlyAllowance {
  count = 0;
  #bytes = 0;

  constructor(private readonly limits: Limits) {}

  /** Why one more result of this size cannot be kept, if it cannot. */
  problem(bytes: number): string | undefined {
    const { limits } = this;
    if (this.count >= limits.maxEarlyReplies)
      return overLimit("The number of early replies", "maxEarlyReplies", limits);
    if (this.#bytes + bytes <= limits.maxEarlyReplyBytes) return undefined;
    return overLimit("The size of the early replies", "maxEarlyReplyBytes", limits);
  }

  /** Counts a result until the function that this returns is called, or until it is too old. */
  hold(bytes: number, expired: (why: string) => void): () => void {
    this.count++;
    this.#bytes += bytes;
    const release = (): void => {
      clearTimeout(timer);
      this.count--;
      this.#bytes -= bytes;
    };
    const timer = setTimeout(
      () => expired(overLimit("Its age", "earlyReplyTtlMs", this.limits)),
      this.limits.earlyReplyTtlMs,
    ).unref();
    return release;
  }
}
