import type { Timeouts } from "../../pipeline/timeouts.js";
import type { Entry, RecordKey, Store } from "../../store/store.js";
import { type OpenRecord, type StepName, stored } from "./records.js";

/**
 * One server's hold on an open record. The holder changes with every write, so a server that takes a record over
 * has seen its latest state, and the one that it took it from can write no more.
 */
export class Claim {
  /** The holder of our last write, if any may have landed. */
  #holder: string | undefined;
  #version = 0;
  /** A write failed, so it is not known which version of the record the store holds. */
  #unsure = false;

  constructor(
    private readonly store: Store,
    readonly key: RecordKey,
    readonly own: string,
    private readonly timeouts: Timeouts,
    /** How long the call may wait for a client. */
    private readonly waitMs: number,
  ) {}

  get written(): boolean {
    return this.#holder !== undefined;
  }

  /** Writes a new record, our own again, or with `from` another's. Otherwise resolves with what is there. */
  async write(record: OpenRecord, from = this.#holder): Promise<true | Entry | undefined> {
    const to = `${this.own}/${++this.#version}`;
    this.#holder = to;
    try {
      const result = await this.store.swap(this.key, { from, to, value: stored(record), ttlMs: this.#lifeOf(record) });
      if (result === true) return true;
      if (this.#isOurs(result)) return await this.write(record, result.holder);
      if (this.#holder === to) this.#holder = undefined;
      return result;
    } catch (error) {
      this.#unsure = true;
      throw error;
    }
  }

  async release(): Promise<void> {
    if (!this.#unsure) return this.written ? this.store.delete(this.key, this.#holder) : undefined;
    const entry = await this.#find();
    if (entry) await this.store.delete(this.key, entry.holder);
  }

  /** Leaves the record as a dead server would, so that nobody waits for us to finish it. */
  async abandon(): Promise<void> {
    const entry = await this.#find();
    if (!entry) return;
    const ttlMs = this.#lifeOf(entry.value as unknown as OpenRecord);
    await this.store.swap(this.key, { from: entry.holder, to: `none/${this.own}`, value: entry.value, ttlMs });
  }

  /** Removes the record of a server that died just after it had written the outcome. */
  clear({ holder }: Entry): Promise<void> {
    return this.store.delete(this.key, holder);
  }

  /** The record lives for the store's `ttlMs` beyond the call's deadline: a running call without one would look new. */
  #lifeOf({ steps }: OpenRecord): number | undefined {
    const { timeoutMs, approvalTimeoutMs } = this.timeouts;
    let longest = timeoutMs;
    for (const name in steps) longest = Math.max(longest, steps[name as StepName]?.timeoutMs ?? 0);
    return this.store.ttlMs && this.store.ttlMs + this.waitMs + longest + approvalTimeoutMs;
  }

  async #find(): Promise<Entry | undefined> {
    const entry = (await this.store.list("open", this.key.scope)).find(({ key }) => key === this.key.key);
    return this.#isOurs(entry) ? entry : undefined;
  }

  #isOurs(entry: Entry | undefined): entry is Entry {
    return entry?.holder?.startsWith(`${this.own}/`) === true;
  }
}
