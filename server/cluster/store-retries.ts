/** Beyond this the oldest operation is dropped. Its record then expires, or its result is asked of the client again. */
const MAX_QUEUED = 100_000;
const RETRY_MS = 250;
/** More at once would queue past the store's timeout, with calls and this server's lease behind them. */
const AT_ONCE = 100;

/** Does `work` for each item, a few at a time, until `stop` says so. Failures of `work` are ignored. */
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

/** Writes that failed, to be made when the store is back. A later operation under one key replaces the earlier. */
export class StoreRetries {
  readonly #todo = new Map<string, () => Promise<unknown>>();
  /** The latest `attempt` under each key, while it runs. */
  readonly #running = new Map<string, Promise<unknown>>();
  #nextTry: { due: Promise<void>; resolve(): void } | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  get isEmpty(): boolean {
    return this.#todo.size === 0;
  }

  add(key: string, operation: () => Promise<unknown>): void {
    if (this.#closed) return;
    const [oldest] = this.#todo.set(key, operation).keys();
    if (oldest !== undefined && this.#todo.size > MAX_QUEUED) this.#todo.delete(oldest);
    this.#timer ??= setTimeout(() => this.#retry(), RETRY_MS);
  }

  /** Runs an operation now, and again later if it fails. The promise is the first try's, and is safe to ignore. */
  attempt<T>(key: string, operation: () => Promise<T>): Promise<T> {
    this.#todo.delete(key);
    const done = operation();
    this.#running.set(key, done);
    const wasLatest = (): boolean => this.#running.get(key) === done && this.#running.delete(key);
    done.then(wasLatest, () => wasLatest() && this.add(key, operation));
    return done;
  }

  /** For those who repeat an operation themselves: resolves after the pause between retries, or on `close`. */
  nextTry(): Promise<void> {
    if (this.#closed) return Promise.resolve();
    if (!this.#nextTry) {
      let resolve = (): void => {};
      const due = new Promise<void>((done) => (resolve = done));
      const timer = setTimeout(() => this.#nextTry?.resolve(), RETRY_MS);
      this.#nextTry = {
        due,
        resolve: () => {
          clearTimeout(timer);
          this.#nextTry = undefined;
          resolve();
        },
      };
    }
    return this.#nextTry.due;
  }

  /** Does the operation under `key`, if there is one. */
  async finish(key: string): Promise<void> {
    const operation = this.#todo.get(key);
    if (!operation) return;
    await operation();
    if (this.#todo.get(key) === operation) this.#todo.delete(key);
  }

  /** Starts the operations whose keys begin with `prefix` now, without waiting for them. */
  hurry(prefix: string): void {
    const keys = [...this.#todo.keys()].filter((key) => key.startsWith(prefix));
    for (const key of keys.slice(0, AT_ONCE)) this.finish(key).catch(() => {});
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#todo.clear();
    this.#nextTry?.resolve();
  }

  async #retry(): Promise<void> {
    let failures = 0;
    const retry = (key: string) =>
      this.finish(key).catch(() => {
        failures++;
        // To the back, so that those which keep failing hold up no others.
        const operation = this.#todo.get(key);
        if (operation && this.#todo.delete(key)) this.#todo.set(key, operation);
      });
    await paced([...this.#todo.keys()], retry, () => failures >= AT_ONCE);
    this.#timer = this.#todo.size > 0 ? setTimeout(() => this.#retry(), RETRY_MS) : undefined;
  }
}
