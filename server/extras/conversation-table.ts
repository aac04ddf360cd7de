const MAX_CONVERSATIONS = 100_000;
const MAX_KEYS = 1024;

/**
 * State by conversation, and within that by a key such as a sub-agent's id. Each level drops what was used longest
 * ago, so a busy conversation crowds out only itself. The key `undefined`, the main agent's, is never crowded out.
 */
export class ConversationTable<State> {
  readonly #conversations = new Map<string, Map<string | undefined, State>>();

  constructor(private readonly fresh: () => State) {}

  peek(conversationId: string, key: string | undefined): State | undefined {
    return this.#conversations.get(conversationId)?.get(key);
  }

  /** The state, made if need be, and now the most recently used. */
  open(conversationId: string, key: string | undefined): State {
    const states = this.#conversations.get(conversationId) ?? new Map<string | undefined, State>();
    const state = states.get(key) ?? this.fresh();
    renew(this.#conversations, conversationId, states, MAX_CONVERSATIONS);
    renew(states, key, state, MAX_KEYS);
    return state;
  }

  readonly forget = (conversationId: string): void => void this.#conversations.delete(conversationId);

  readonly clear = (): void => this.#conversations.clear();
}

function renew<Key, Value>(map: Map<Key, Value>, key: Key, value: Value, max: number): void {
  map.delete(key);
  map.set(key, value);
  if (map.size <= max) return;
  for (const oldest of map.keys()) if (oldest !== undefined) return void map.delete(oldest);
}
