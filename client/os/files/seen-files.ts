import type { ToolContext } from "../../../protocol/tool.js";

/** Forgetting a file costs only another read, or another question. */
const MAX_FILES_PER_CONVERSATION = 10_000;

type Reader = Pick<ToolContext, "conversationId" | "listenerSignal">;

interface Seen {
  /** Digests by real path, the least recently seen first. */
  digests: Map<string, string>;
  listeners: Set<AbortSignal>;
}

/** A version of each file for each conversation, such as the last it saw. It is forgotten when the listeners that served it close. */
export class SeenFiles {
  readonly #conversations = new Map<string, Seen>();

  digestOf({ conversationId }: Reader, real: string): string | undefined {
    return this.#conversations.get(conversationId)?.digests.get(real);
  }

  record({ conversationId, listenerSignal }: Reader, real: string, digest: string): void {
    if (listenerSignal.aborted) return;
    const { digests } = this.#join(conversationId, listenerSignal);
    digests.delete(real);
    digests.set(real, digest);
    for (const oldest of digests.keys()) {
      if (digests.size <= MAX_FILES_PER_CONVERSATION) break;
      digests.delete(oldest);
    }
  }

  forget({ conversationId }: Reader, real: string): void {
    this.#conversations.get(conversationId)?.digests.delete(real);
  }

  #join(conversationId: string, listener: AbortSignal): Seen {
    const seen: Seen = this.#conversations.get(conversationId) ?? { digests: new Map(), listeners: new Set() };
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
