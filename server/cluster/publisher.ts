import type { Listener } from "../hook/listener.js";
import { type RecordKey, restrictionTtlMs } from "../store/store.js";
import { Session } from "../transport/session.js";
import type { Directory } from "./directory.js";
import { stored } from "./journal/records.js";
import type { Peering } from "./peering.js";
import { listenerRecord, PRESENCE_TTL_MS, presenceKey } from "./presence.js";
import type { SessionRecords } from "./session-records.js";
import { paced } from "./store-retries.js";
import type { View } from "./view.js";

interface PublisherParts extends Peering {
  directory: Directory;
  records: SessionRecords;
}

/** Writes this server's listeners and homes into the store, and tells the servers that follow their conversations. */
export class Publisher {
  /** Each listener's latest write, until it has succeeded. */
  readonly #writes = new WeakMap<Listener, Promise<unknown> | "failed">();

  constructor(private readonly parts: PublisherParts) {}

  /** A listener of ours has joined, left or replaced its tools. */
  changed(listener: Listener, session: Session): void {
    // The session's own table of listeners is brought up to date only after this returns.
    const saved = Promise.resolve().then(() => this.parts.records.saveListener(session, listener));
    const written = Promise.all([saved, this.publish(listener)]);
    const isLatest = (): boolean => this.#writes.get(listener) === written;
    this.#writes.set(listener, written);
    written.then(
      () => isLatest() && this.#writes.delete(listener),
      () => isLatest() && this.#writes.set(listener, "failed"),
    );
  }

  /** Resolves when the listener's latest change is known to every server. A write that has failed is made again. */
  async published(listener: Listener): Promise<void> {
    const { peer } = listener;
    if (this.#writes.get(listener) === "failed" && peer instanceof Session) this.changed(listener, peer);
    await this.#writes.get(listener);
  }

  /** Writes a listener of ours as it now is, or that it has left, and resolves with whether every follower knows. */
  publish(listener: Listener): Promise<boolean> {
    const { store, nodes, retries, directory, closing } = this.parts;
    const key = presenceKey(listener.conversationId, `listener/${listener.id}`);
    return retries.attempt(listener.id, async () => {
      const { peer } = listener;
      if (!(peer instanceof Session) || closing.aborted) return false;
      await (listener.left ? store.delete(key, nodes.id) : this.#write(key, listener, peer));
      return directory.announce(listener.conversationId);
    });
  }

  publishHomes(conversationId: string): Promise<unknown> {
    const { store, hook, retries, directory } = this.parts;
    directory.homesChanged(conversationId);
    const homes = hook.router.homesOf(conversationId);
    return retries.attempt(`homes ${conversationId}`, async () => {
      const key = presenceKey(conversationId, "homes");
      await (homes ? store.set(key, stored(homes), restrictionTtlMs(store)) : store.delete(key));
      await directory.announce(conversationId);
    });
  }

  /** Writes everything again: before it expires, or after the store or the other servers have dropped it. */
  republish(stop: () => boolean): Promise<void> {
    const { store, hook, retries, directory } = this.parts;
    const write = async (view: View): Promise<void> => {
      if (view.dropped) return;
      const key = presenceKey(view.id, "homes");
      const homes = hook.router.homesOf(view.id);
      // This server's copy of the homes may be out of date, so it only stands in for a record that has been lost.
      if (homes) await store.set(key, (await store.get(key)) ?? stored(homes), restrictionTtlMs(store));
      await Promise.all([...view.listeners.map((listener) => this.publish(listener)), directory.enrol(view)]);
    };
    return paced(directory.views, (view) => retries.attempt(`enrol ${view.id}`, () => write(view)), stop);
  }

  /** A listener's record belongs to the server that holds its session, whoever was last to write the record. */
  async #write(key: RecordKey, listener: Listener, session: Session): Promise<void> {
    const { store, nodes, records, directory, closing } = this.parts;
    for (let from: string | undefined; !listener.left && listener.peer === session && !closing.aborted; ) {
      const { key: tools, saved } = directory.tools.save(listener.tools);
      const value = stored(listenerRecord(listener, session, tools, nodes.noticeMs));
      const [, held] = await Promise.all([
        saved,
        store.swap(key, { from, to: nodes.id, value, ttlMs: PRESENCE_TTL_MS }),
      ]);
      if (held === true) return;
      from = held?.holder;
      if (from !== undefined) await records.yieldIfTaken(session, from);
    }
  }
}
