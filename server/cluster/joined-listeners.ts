import type { Listener } from "../hook/listener.js";
import type { RecordKey, Store } from "../store/store.js";
import { stored } from "./journal/records.js";
import { PRESENCE_TTL_MS } from "./presence.js";

/** Where one of a session's listeners is. This shape is stored. */
export interface ListenerAddress {
  conversationId: string;
  listenerId: number | undefined;
  id: string;
}

export const addressOf = ({ conversationId, listenerId, id }: Listener): ListenerAddress => ({
  conversationId,
  listenerId,
  id,
});

const keyOf = (session: string, listener: string): RecordKey => ({ table: "joined", scope: session, key: listener });

/** The listeners that have joined a session since its record was written, each in a record of its own. */
export class JoinedListeners {
  /** The ids of the listeners that have a record, or may have. */
  readonly ids = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly session: string,
  ) {}

  async read(): Promise<ListenerAddress[]> {
    const entries = await this.store.list("joined", this.session);
    for (const { key } of entries) this.ids.add(key);
    return entries.map(({ value }) => value as unknown as ListenerAddress);
  }

  add(listener: Listener): Promise<void> {
    this.ids.add(listener.id);
    return this.store.set(keyOf(this.session, listener.id), stored(addressOf(listener)), PRESENCE_TTL_MS);
  }

  async remove(id: string): Promise<void> {
    if (!this.ids.has(id)) return;
    await this.store.delete(keyOf(this.session, id));
    this.ids.delete(id);
  }
}
