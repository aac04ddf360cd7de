import { LRUCache } from "lru-cache";

export interface Bounds<V> {
  maxEntries: number;
  maxAgeMs?: number;
  /** A second bound, on the sum of `sizeOf` over all values. */
  size?: { max: number; of(value: V): number };
}

/**
 * A cache that drops its least recently used entries to stay inside its bounds. It keeps no timer, and unlike an
 * `LRUCache` with `max` it reserves no memory for entries that it does not hold.
 * A value that has grown in place must be deleted before it is set again, or it keeps its old size.
 */
export function boundedCache<K extends {}, V extends {}>({ maxEntries, maxAgeMs, size }: Bounds<V>): LRUCache<K, V> {
  const leastSize = size ? Math.max(1, Math.floor(size.max / maxEntries)) : 1;
  return new LRUCache<K, V>({
    maxSize: Math.floor(size?.max ?? maxEntries),
    sizeCalculation: (value) => Math.max(leastSize, size?.of(value) ?? 1),
    // The library keeps an entry through the millisecond in which it reaches its `ttl`.
    ttl: maxAgeMs && Math.max(1, Math.ceil(maxAgeMs) - 1),
    ttlResolution: 0,
    perf: { now: () => Date.now() },
  });
}
