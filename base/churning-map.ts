/** Copying costs a small share of the writes between two copies. */
const LEAST_WRITES = 64;
const WRITES_PER_ENTRY = 8;

/**
 * A Map for entries that come and go by the thousand, which V8's own is slow at in two ways. It builds a new table each
 * time its last entry leaves, so a lone entry is kept beside it. And it links each table that it has outgrown to the
 * next, so once one is in the old generation, every later table and its entries follow: a new Map breaks that chain.
 */
export class ChurningMap<V extends object> {
  /** Filled only while there is no other entry, so it is always the oldest. */
  #firstKey: string | undefined;
  #first: V | undefined;
  #rest: Map<string, V> | undefined;
  #writes = 0;

  get size(): number {
    return (this.#first ? 1 : 0) + (this.#rest?.size ?? 0);
  }

  get(key: string): V | undefined {
    return key === this.#firstKey ? this.#first : this.#rest?.get(key);
  }

  has(key: string): boolean {
    return this.get(key) !== undefined;
  }

  set(key: string, value: V): void {
    if (this.size === 0 || key === this.#firstKey) {
      this.#firstKey = key;
      this.#first = value;
      return;
    }
    if (!this.#rest || ++this.#writes > LEAST_WRITES + WRITES_PER_ENTRY * this.#rest.size) {
      this.#writes = 0;
      this.#rest = new Map(this.#rest);
    }
    this.#rest.set(key, value);
  }

  delete(key: string): void {
    if (key === this.#firstKey) this.#firstKey = this.#first = undefined;
    else this.#rest?.delete(key);
  }

  /** Oldest first. A loop over these may delete entries, but not add any. */
  *values(): Generator<V> {
    if (this.#first) yield this.#first;
    if (this.#rest) yield* this.#rest.values();
  }

  clear(): void {
    this.#firstKey = this.#first = undefined;
    this.#rest?.clear();
  }
}
