/** The most prompts that may queue, which is more than a person will work through. */
const MAX_WAITING = 1000;
/** The pause between prompts, in which the call that was just approved can start and log its start. */
const GAP_MS = 150;

/** Gives a terminal to one prompt at a time, in the order of asking. */
export class PromptQueue {
  readonly #waiting = new Set<() => void>();
  #busy = false;

  get waiting(): number {
    return this.#waiting.size;
  }

  /** Resolves when the caller has the terminal, which it must release with `leave`. Rejects if `signal` fires first. */
  async enter(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.#waiting.size >= MAX_WAITING) throw new Error(`${MAX_WAITING} prompts are waiting, which is the most.`);
    if (this.#busy) {
      await new Promise<void>((resolve, reject) => {
        const start = (): void => {
          signal.removeEventListener("abort", withdraw);
          resolve();
        };
        const withdraw = (): void => {
          this.#waiting.delete(start);
          reject(signal.reason);
        };
        signal.addEventListener("abort", withdraw, { once: true });
        this.#waiting.add(start);
      });
    }
    this.#busy = true;
  }

  leave(): void {
    if (this.#waiting.size > 0) setTimeout(() => this.#next(), GAP_MS);
    else this.#busy = false;
  }

  #next(): void {
    const [next] = this.#waiting;
    if (!next) this.#busy = false;
    else {
      this.#waiting.delete(next);
      next();
    }
  }
}
