import type { Database, Statement } from "better-sqlite3";

/**
 * A class and not an object literal: V8 sees a burst of literals outlive a collection and makes all later ones in the
 * old generation, from where they keep their finished calls in memory.
 */
class Operation {
  result: unknown;

  constructor(
    readonly writes: boolean,
    readonly run: (now: number) => unknown,
    readonly resolve: (result: never) => void,
    readonly reject: (error: unknown) => void,
  ) {}
}

/**
 * Runs the operations of one turn of the event loop in order, in one transaction. No operation resolves before the
 * commit, so that a read never reports a write which is then lost.
 */
export class GroupCommit {
  readonly #begin: Statement;
  readonly #commit: Statement;
  #queue: Operation[] = [];
  #due: NodeJS.Immediate | undefined;

  constructor(private readonly db: Database) {
    this.#begin = db.prepare("BEGIN");
    this.#commit = db.prepare("COMMIT");
  }

  write<T>(run: (now: number) => T): Promise<T> {
    return this.#enqueue(true, run);
  }

  read<T>(run: (now: number) => T): Promise<T> {
    return this.#due || !this.db.open ? this.#enqueue(false, run) : new Promise((resolve) => resolve(run(Date.now())));
  }

  /** Commits what is queued, now. */
  flush(): void {
    if (!this.#due) return;
    clearImmediate(this.#due);
    this.#due = undefined;
    const group = this.#queue;
    this.#queue = [];
    const now = Date.now();
    try {
      this.#begin.run();
      for (const operation of group) operation.result = operation.run(now);
      this.#commit.run();
      for (const { resolve, result } of group) resolve(result as never);
    } catch (error) {
      this.#fail(group, error);
    }
  }

  #enqueue<T>(writes: boolean, run: (now: number) => T): Promise<T> {
    if (!this.#due && !this.db.open) return Promise.reject(new Error("The store is closed."));
    this.#due ??= setImmediate(() => this.flush());
    return new Promise((resolve, reject) => this.#queue.push(new Operation(writes, run, resolve, reject)));
  }

  #fail(group: Operation[], error: unknown): void {
    for (const { writes, run, resolve, reject } of group) {
      try {
        // After some failures SQLite has rolled back by itself.
        if (this.db.inTransaction) this.db.exec("ROLLBACK");
        if (writes) reject(error);
        else resolve(run(Date.now()) as never);
      } catch (ownError) {
        reject(ownError);
      }
    }
  }
}
