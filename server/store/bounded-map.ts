export interface Bounds {
  maxEntries: number;
  maxAgeMs?: number;
  maxBytes?: number;
}

interface Node<K, V> {
  key: K;
  value: V;
  bytes: number;
  expiresAt: number;
  older: Node<K, V> | undefined;
  newer: Node<K, V> | undefined;
}

/** A map that forgets its oldest entries to stay inside its bounds. It keeps no timer. */
export class BoundedMap<K, V> {
  readonly #nodes = new Map<K, Node<K, V>>();
  // A list of our own, because finding a Map's first key gets slow when keys are deleted from the front.
  #oldest: Node<K, V> | undefined;
  #newest: Node<K, V> | undefined;
  #bytes = 0;

  constructor(private readonly bounds: Bounds) {}

  get size(): number {
    return this.#nodes.size;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get(key: K): V | undefined {
    const node = this.#nodes.get(key);
    if (!node || node.expiresAt > Date.now()) return node?.value;
    this.delete(key);
    return undefined;
  }

  /** Adds an entry, or makes one the newest. */
  set(key: K, value: V, bytes = 0, maxAgeMs = this.bounds.maxAgeMs ?? Infinity): void {
    const { maxEntries, maxBytes = Infinity } = this.bounds;
    const now = Date.now();
    this.delete(key);
    const node: Node<K, V> = { key, value, bytes, expiresAt: now + maxAgeMs, older: this.#newest, newer: undefined };
    if (this.#newest) this.#newest.newer = node;
    else this.#oldest = node;
    this.#newest = node;
    this.#nodes.set(key, node);
    this.#bytes += bytes;
    while (this.#oldest && (this.size > maxEntries || this.#bytes > maxBytes || this.#oldest.expiresAt <= now)) {
      this.delete(this.#oldest.key);
    }
  }

  delete(key: K): void {
    const node = this.#nodes.get(key);
    if (!node) return;
    this.#nodes.delete(key);
    this.#bytes -= node.bytes;
    if (node.older) node.older.newer = node.newer;
    else this.#oldest = node.newer;
    if (node.newer) node.newer.older = node.older;
    else this.#newest = node.older;
  }

  *entries(): Iterable<[K, V]> {
    const now = Date.now();
    for (const node of this.#nodes.values()) if (node.expiresAt > now) yield [node.key, node.value];
  }

  clear(): void {
    this.#nodes.clear();
    this.#oldest = this.#newest = undefined;
    this.#bytes = 0;
  }
}
