import type { Listener } from "../hook/listener.js";
import { LONG_TTL_MS, type RecordKey } from "../store/store.js";
import { Session } from "../transport/session.js";
import { paced } from "./chores.js";
import type { Cluster } from "./cluster.js";
import { stored } from "./journal/records.js";
import { listenerRecord, PRESENCE_TTL_MS, presenceKey, SharedTools } from "./presence.js";
import { RemoteLink } from "./remote-link.js";
import { View } from "./view.js";

/**
 * Who listens where. A server follows the conversations that it has to do with, and is told when they change, so a
 * call costs the same however many servers there are.
 */
export class Directory {
  readonly tools: SharedTools;
  readonly #views = new Map<string, View>();

  constructor(private readonly cluster: Cluster) {
    this.tools = new SharedTools(cluster.store);
  }

  has(view: View): boolean {
    return this.#views.get(view.id) === view;
  }

  followers(conversationId: string): readonly string[] {
    return this.#views.get(conversationId)?.followers ?? [];
  }

  /** Resolves once the hook knows the conversation's listeners; nothing if it does already. */
  follow(conversationId: string): Promise<void> | undefined {
    let view = this.#views.get(conversationId);
    if (!view) {
      view = new View(this.cluster, conversationId);
      this.#views.set(conversationId, view);
      view.loading = this.#load(view);
    }
    view.used = true;
    return view.loading;
  }

  refresh(conversationId: string): Promise<unknown> | undefined {
    const view = this.#views.get(conversationId);
    return view && this.cluster.chores.attempt(`view ${conversationId}`, () => view.refresh());
  }

  /** These servers' states have changed, and with them their listeners'. */
  refreshFor(nodes: ReadonlySet<string>): void {
    const views = [...this.#views.values()].filter((view) => view.involves(nodes));
    void paced(
      views,
      ({ id }) => this.refresh(id),
      () => this.cluster.closing,
    );
  }

  /** Every client on another server, in the conversations that we follow. */
  *remotes(): Iterable<[Listener, RemoteLink]> {
    for (const view of this.#views.values()) {
      for (const listener of view.listeners) if (listener.link instanceof RemoteLink) yield [listener, listener.link];
    }
  }

  /** Writes a listener of ours as it now is, or that it has left, and resolves when the followers know. */
  publish(listener: Listener): Promise<unknown> {
    const { store, nodes, chores } = this.cluster;
    const key = presenceKey(listener.conversation.id, `listener/${listener.id}`);
    return chores.attempt(listener.id, async () => {
      const { link } = listener;
      if (!(link instanceof Session) || this.cluster.closing) return;
      await (listener.left ? store.delete(key, nodes.id) : this.#write(key, listener, link));
      await this.announce(listener.conversation.id);
    });
  }

  /** The record is for the server that holds the session, whoever was last to write it. */
  async #write(key: RecordKey, listener: Listener, session: Session): Promise<void> {
    const { store, nodes, sessions } = this.cluster;
    for (let from: string | undefined; !listener.left && listener.link === session && !this.cluster.closing; ) {
      const { key: tools, saved } = this.tools.save(listener.tools);
      const value = stored(listenerRecord(listener, session, tools));
      const [, held] = await Promise.all([
        saved,
        store.swap(key, { from, to: nodes.id, value, ttlMs: PRESENCE_TTL_MS }),
      ]);
      if (held === true) return;
      from = held?.holder;
      if (from !== undefined) await sessions.yieldIfTaken(session, from);
    }
  }

  publishHomes(conversationId: string): Promise<unknown> {
    const { store, hub, chores } = this.cluster;
    const view = this.#views.get(conversationId);
    if (view) view.homesVersion++;
    const homes = hub.router.homesOf(conversationId);
    return chores.attempt(`homes ${conversationId}`, async () => {
      const key = presenceKey(conversationId, "homes");
      await (homes ? store.set(key, stored(homes), LONG_TTL_MS) : store.delete(key));
      await this.announce(conversationId);
    });
  }

  /** Writes everything again: before it expires, or after the store or the other servers have dropped it. */
  republish(stop: () => boolean): Promise<void> {
    const { store, hub, chores } = this.cluster;
    const write = async (view: View): Promise<void> => {
      if (!this.has(view)) return;
      const key = presenceKey(view.id, "homes");
      const homes = hub.router.homesOf(view.id);
      // Ours may be out of date, so they only stand in for what has been lost.
      if (homes) await store.set(key, (await store.get(key)) ?? stored(homes), LONG_TTL_MS);
      await Promise.all([...view.listeners.map((listener) => this.publish(listener)), this.#enrol(view)]);
    };
    return paced([...this.#views.values()], (view) => chores.attempt(`enrol ${view.id}`, () => write(view)), stop);
  }

  /** Stops following the conversations that nothing here has used since the last sweep. */
  sweep(): void {
    const { hub, events, store, nodes } = this.cluster;
    for (const view of this.#views.values()) {
      const { calls, listeners } = hub.roster.find(view.id);
      const tied = listeners.some(({ link }) => !(link instanceof RemoteLink) || link.holding);
      const needed = view.used || calls.size > 0 || events.follows(view.id) || tied;
      view.used = false;
      if (needed || view.loading) continue;
      this.#views.delete(view.id);
      for (const listener of listeners) hub.roster.leave(listener, "closed");
      hub.router.restore(view.id, undefined);
      if (store.bus) store.delete(presenceKey(view.id, `node/${nodes.id}`)).catch(() => {});
    }
  }

  clear(): void {
    this.#views.clear();
  }

  async #load(view: View): Promise<void> {
    try {
      await this.cluster.ready();
      await this.#enrol(view);
      view.loading = undefined;
    } catch (error) {
      this.#views.delete(view.id);
      throw error;
    }
  }

  /** We write and then read, and so does whoever changes a listener, so one of the two sees the other. */
  async #enrol(view: View): Promise<void> {
    const { store, nodes } = this.cluster;
    const enrolled = store.bus && store.set(presenceKey(view.id, `node/${nodes.id}`), true, PRESENCE_TTL_MS);
    await Promise.all([enrolled, view.refresh()]);
    await this.#tell(view);
  }

  /** Reads a conversation's presence again, and resolves when its followers have too. */
  async announce(conversationId: string): Promise<void> {
    const view = this.#views.get(conversationId);
    if (!view || !this.cluster.store.bus) return;
    await view.refresh();
    await this.#tell(view);
  }

  async #tell({ id: conversationId, followers }: View): Promise<void> {
    await Promise.all(followers.map((node) => this.cluster.post.ask(node, "changed", { conversationId })));
  }
}
