import { boundedCache } from "../../base/bounded-cache.js";

const MAX_CONVERSATIONS = 100_000;
const MAX_KEYS = 1024;

/**
 * State by conversation, and within a conversation by a key such as a sub-agent's id. Each level drops its least
 * recently opened entry, so a busy conversation evicts only its own keys. The key `undefined` is the main agent's, and
 * other keys never evict it.
 */
export class ConversationTable<State> {
  // The inner level is a plain Map, oldest key first: an LRUCache would take 2 KB for each conversation.
  readonly #conversations = boundedCache<string, Map<string | undefined, State>>({ maxEntries: MAX_CONVERSATIONS });

  constructor(private readonly fresh: () => State) {}

  peek(conversationId: string, key: string | undefined): State | undefined {
    return this.#conversations.peek(conversationId)?.get(key);
  }

  /** Returns the state, making it if there is none, and marks it as the most recently used. */
  open(conversationId: string, key: string | undefined): State {
    const states = this.#conversations.peek(conversationId) ?? new Map<string | undefined, State>();
    const state = states.get(key) ?? this.fresh();
    states.delete(key);
    this.#conversations.set(conversationId, states.set(key, state));
    if (states.size > MAX_KEYS) {
      const [oldest, next] = states.keys();
      states.delete(oldest ?? next);
    }
    return state;
  }

  readonly forget = (conversationId: string): void => void this.#conversations.delete(conversationId);

  readonly clear = (): void => this.#conversations.clear();
}
