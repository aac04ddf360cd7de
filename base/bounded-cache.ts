import { LRUCache } from "lru-cache";

export interface Bounds<V, K = unknown> {
  maxEntries: number;
  maxAgeMs?: number;
  /** A second bound, on the sum of `sizeOf` over all values. */
  size?: { max: number; of(value: V): number };
  /** Called for an entry that is dropped to make room. */
  onEvict?(value: V, key: K): void;
}

/** Expired entries are looked for at most this often, since that visits every entry. */
const MAX_PURGE_MS = 60_000;

/** The library drops an expired entry only when it is read or pushed out. This also drops them as others are written. */
class PurgingCache<K extends {}, V extends {}> extends LRUCache<K, V> {
  #purgedAt = Date.now();

  override set(key: K, value: V): this {
    if (this.ttl > 0 && Date.now() - this.#purgedAt > Math.min(this.ttl, MAX_PURGE_MS)) {
      this.#purgedAt = Date.now();
      this.purgeStale();
    }
    // The library keeps the old size for a value that has grown in place.
    if (this.peek(key) === value) this.delete(key);
    return super.set(key, value);
  }
}

/**
 * A cache that drops its least recently used entries to stay inside its bounds. It keeps no timer, and unlike an
 * `LRUCache` with `max` it reserves no memory for entries that it does not hold.
 */
export function boundedCache<K extends {}, V extends {}>({
  maxEntries,
  maxAgeMs,
  size,
  onEvict,
}: Bounds<V, K>): LRUCache<K, V> {
  const leastSize = size ? Math.max(1, Math.floor(size.max / maxEntries)) : 1;
  return new PurgingCache<K, V>({
    maxSize: Math.floor(size?.max ?? maxEntries),
    sizeCalculation: (value) => Math.max(leastSize, size?.of(value) ?? 1),
    // The library keeps an entry through the millisecond in which it reaches its `ttl`.
    ttl: maxAgeMs && Math.max(1, Math.ceil(maxAgeMs) - 1),
    ttlResolution: 0,
    dispose: onEvict && ((value, key, reason) => reason === "evict" && onEvict(value, key)),
    perf: { now: () => Date.now() },
  });
}
