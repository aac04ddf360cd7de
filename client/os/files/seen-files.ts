import { LRUCache } from "lru-cache";
import type { ToolContext } from "../../../protocol/tool.js";

/** Forgetting a file costs only another read, or another question. */
const MAX_FILES_PER_CONVERSATION = 10_000;
/** Bounded by `maxSize`, because `max` would allocate room for every entry at once. */
const CACHE_OPTIONS = { maxSize: MAX_FILES_PER_CONVERSATION, sizeCalculation: () => 1 };

type Reader = Pick<ToolContext, "conversationId" | "listenerSignal">;

interface Seen {
  /** Digests by real path. */
  digests: LRUCache<string, string>;
  listeners: Set<AbortSignal>;
}

/** Where digests are kept for later listeners and processes. */
export interface SavedDigests {
  get(key: readonly string[]): unknown;
  set(key: readonly string[], digest: string): void;
  delete(key: readonly string[]): void;
}

/**
 * A digest of each file for each conversation, such as of the version last read. A conversation is forgotten when its
 * last listener closes, except in `saved`.
 */
export class SeenFiles {
  readonly #conversations = new Map<string, Seen>();

  /** @param kind what the digests stand for, which sets their keys apart in `saved` */
  constructor(
    private readonly kind: "read" | "own",
    private readonly saved: SavedDigests | undefined,
  ) {}

  digestOf({ conversationId }: Reader, real: string): string | undefined {
    const digest = this.#conversations.get(conversationId)?.digests.peek(real);
    return digest ?? (this.saved?.get([this.kind, conversationId, real]) as string | undefined);
  }

  remember({ conversationId, listenerSignal }: Reader, real: string, digest: string): void {
    if (listenerSignal.aborted) return;
    this.#join(conversationId, listenerSignal).digests.set(real, digest);
    this.saved?.set([this.kind, conversationId, real], digest);
  }

  forget({ conversationId }: Reader, real: string): void {
    this.#conversations.get(conversationId)?.digests.delete(real);
    this.saved?.delete([this.kind, conversationId, real]);
  }

  #join(conversationId: string, listener: AbortSignal): Seen {
    const seen: Seen = this.#conversations.get(conversationId) ?? {
      digests: new LRUCache(CACHE_OPTIONS),
      listeners: new Set(),
    };
    if (seen.listeners.has(listener)) return seen;
    this.#conversations.set(conversationId, seen);
    seen.listeners.add(listener);
    const leave = (): void => {
      seen.listeners.delete(listener);
      if (seen.listeners.size === 0) this.#conversations.delete(conversationId);
    };
    listener.addEventListener("abort", leave, { once: true });
    return seen;
  }
}
