import type { DeviceLetter, Notes, Sharing } from "../devices/sharing.js";
import type { Listener } from "../hook/listener.js";
import type { Directory } from "./directory.js";
import type { Peering } from "./peering.js";
import { NOTE_PREFIX, notesIn, presenceKey } from "./presence.js";
import type { Publisher } from "./publisher.js";

interface SharingParts extends Peering {
  directory: Directory;
  publisher: Publisher;
}

/** An invitation stands until it is withdrawn. */
const NOTE_TTL_MS = 100 * 365 * 24 * 3_600_000;

/** Shares devices between servers. Notes are presence records, so following a conversation brings them at no extra cost. */
export class DeviceSharing implements Sharing {
  readonly notes: Notes;
  readonly node: string;
  #onLetter: ((letter: DeviceLetter) => unknown) | undefined;
  readonly #onRepublish: (() => void)[] = [];

  constructor(private readonly parts: SharingParts) {
    const { store, directory, nodes } = parts;
    this.node = nodes.id;
    this.notes = {
      follow: (conversationId) => directory.follow(conversationId),
      read: (conversationId) => directory.notesOf(conversationId),
      peek: async (conversationId) => notesIn(await store.list("presence", conversationId)),
      async write(conversationId, changes) {
        const writes = [...changes].map(([key, value]) => {
          const at = presenceKey(conversationId, NOTE_PREFIX + key);
          return value === undefined ? store.delete(at) : store.set(at, value, NOTE_TTL_MS);
        });
        await Promise.all(writes);
        await (store.bus ? directory.announce(conversationId) : directory.refresh(conversationId));
      },
      onChange: (handler) => directory.onNotes(handler),
    };
  }

  isAlive(node: string): Promise<boolean> {
    return this.parts.nodes.isAlive(node);
  }

  ask(node: string, letter: DeviceLetter, ms: number): Promise<unknown> {
    return this.parts.post.ask(node, "device", letter, ms);
  }

  async tellAll(letter: DeviceLetter): Promise<unknown> {
    const { store, nodes, post } = this.parts;
    // A server that has only just started may be waiting for this device already.
    if (store.bus) await nodes.refresh();
    return Promise.all(nodes.others.map((node) => post.ask(node, "device", letter)));
  }

  onLetter(handler: (letter: DeviceLetter) => unknown): void {
    this.#onLetter = handler;
  }

  received(letter: DeviceLetter): unknown {
    return this.#onLetter?.(letter);
  }

  onRepublish(handler: () => void): void {
    this.#onRepublish.push(handler);
  }

  republish(): void {
    for (const handler of this.#onRepublish) handler();
  }

  published(listener: Listener): Promise<void> {
    return this.parts.publisher.published(listener);
  }

  persist<T>(key: string, write: () => Promise<T>): Promise<T> {
    return this.parts.retries.attempt(key, write);
  }
}
