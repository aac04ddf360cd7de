import { ChurningMap } from "../../base/churning-map.js";
import type { Call } from "./call.js";
import type { Parked } from "./delivery.js";
import type { Listener } from "./listener.js";

/** What the hook holds for one conversation. It exists only while someone listens or a call is pending. */
export class ConversationState {
  /** Oldest first. Replaced rather than changed, so that a loop over it survives a listener leaving. */
  listeners: readonly Listener[] = [];
  /** The pending map of this conversation. */
  readonly calls = new ChurningMap<Call>();
  /** Open questions, which are also shown to a listener that joins later. */
  questions: Set<Parked> | undefined;
  watchers = 0;
  /** How many listeners accept approvals from other devices. */
  remoteApprovals = 0;

  constructor(readonly id: string) {}

  get idle(): boolean {
    return this.listeners.length === 0 && this.calls.size === 0;
  }
}

/** The conversations that have a listener or a pending call. */
export class Conversations {
  readonly #live = new Map<string, ConversationState>();

  /** The conversation's state. A new state is not in the table until `retain` puts it there. */
  find(conversationId: string): ConversationState {
    return this.#live.get(conversationId) ?? new ConversationState(conversationId);
  }

  /** Call this before adding a listener or a call. */
  retain(conversation: ConversationState): void {
    if (conversation.idle) this.#live.set(conversation.id, conversation);
  }

  /** Call this after removing a listener or a call. */
  release(conversation: ConversationState): void {
    if (conversation.idle) this.#live.delete(conversation.id);
  }

  all(): ConversationState[] {
    return [...this.#live.values()];
  }
}
