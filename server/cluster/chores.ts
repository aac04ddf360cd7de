/** Beyond this the oldest is dropped. What it would have written expires, or is found out from the client. */
const MAX_CHORES = 100_000;
const RETRY_MS = 250;
/** More at once would queue past the store's timeout, with calls and this server's lease behind them. */
const AT_ONCE = 100;

/** Does `work` for each item, a few at a time, until `stop` says so. Its failures are its own affair. */
export async function paced<T>(
  items: readonly T[],
  work: (item: T) => Promise<unknown> | undefined,
  stop: () => boolean,
): Promise<void> {
  const queue = items.values();
  const worker = async (): Promise<void> => {
    for (const item of queue) if (!stop()) await work(item)?.catch(() => {});
  };
  await Promise.all(items.slice(0, AT_ONCE).map(worker));
}

/** Writes that failed, to be made when the store is back. A later chore under one key replaces the earlier. */
export class Chores {
  readonly #todo = new Map<string, () => Promise<unknown>>();
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  add(key: string, chore: () => Promise<unknown>): void {
    if (this.#closed) return;
    const [oldest] = this.#todo.set(key, chore).keys();
    if (oldest !== undefined && this.#todo.size > MAX_CHORES) this.#todo.delete(oldest);
    this.#timer ??= setTimeout(() => this.#retry(), RETRY_MS);
  }

  /** Does one now, and again later if that fails. The promise is for those who must know; it need not be heeded. */
  attempt(key: string, chore: () => Promise<unknown>): Promise<unknown> {
    this.#todo.delete(key);
    const done = chore();
    done.catch(() => this.add(key, chore));
    return done;
  }

  /** Does the chore under `key`, if there is one. */
  async finish(key: string): Promise<void> {
    const chore = this.#todo.get(key);
    if (!chore) return;
    await chore();
    if (this.#todo.get(key) === chore) this.#todo.delete(key);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#todo.clear();
  }

  async #retry(): Promise<void> {
    let failures = 0;
    const retry = (key: string) =>
      this.finish(key).catch(() => {
        failures++;
        // To the back, so that those which keep failing hold up no others.
        const chore = this.#todo.get(key);
        if (chore && this.#todo.delete(key)) this.#todo.set(key, chore);
      });
    await paced([...this.#todo.keys()], retry, () => failures >= AT_ONCE);
    this.#timer = this.#todo.size > 0 ? setTimeout(() => this.#retry(), RETRY_MS) : undefined;
  }
}
