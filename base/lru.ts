import { LRUCache } from "lru-cache";

/**
 * A cache that drops its least recently used entry beyond `maxEntries`. It grows as it fills, whereas the library's
 * `max` option would allocate every slot at once.
 */
export function lruCache<Key extends {}, Value extends {}>(maxEntries: number): LRUCache<Key, Value> {
  return new LRUCache<Key, Value>({ maxSize: maxEntries, sizeCalculation: () => 1 });
}
