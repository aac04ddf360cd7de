/** Copying costs a small share of the writes between two copies. */
const LEAST_WRITES = 64;
const WRITES_PER_ENTRY = 8;

/**
 * A Map for entries that come and go by the thousand. V8 links each table that a Map has outgrown to the next, so once
 * one is in the old generation, every later table and its entries follow it there. Starting a new Map breaks the chain.
 */
export class ChurningMap<K, V> {
  #map = new Map<K, V>();
  #writes = 0;

  get size(): number {
    return this.#map.size;
  }

  get(key: K): V | undefined {
    return this.#map.get(key);
  }

  has(key: K): boolean {
    return this.#map.has(key);
  }

  set(key: K, value: V): void {
    if (++this.#writes > LEAST_WRITES + WRITES_PER_ENTRY * this.#map.size) {
      this.#writes = 0;
      this.#map = new Map(this.#map);
    }
    this.#map.set(key, value);
  }

  delete(key: K): void {
    this.#map.delete(key);
  }

  /** A loop over these may delete entries, but not add any. */
  values(): MapIterator<V> {
    return this.#map.values();
  }

  clear(): void {
    this.#map.clear();
  }
}
