/** The Map is copied after this many writes, which keeps copying a small share of the cost of writing. */
const LEAST_WRITES = 64;
const WRITES_PER_ENTRY = 8;

/**
 * A Map for entries that are added and deleted at a high rate, which V8's Map is slow at in two ways.
 * V8 builds a new hash table whenever the last entry is deleted, so a lone entry is kept in fields instead.
 * V8 also keeps a pointer from each outgrown table to the next. Once one table is in the old generation, all later
 * tables and their entries are promoted too. Copying into a new Map from time to time breaks that chain.
 */
export class ChurningMap<V extends object> {
  /** Set only while the map is empty, so this entry is always the oldest. */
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
