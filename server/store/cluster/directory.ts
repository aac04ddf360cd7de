import type { Listener } from "../../hook/listener.js";
import { Session } from "../../transport/session.js";
import { stored } from "../journal/records.js";
import { LONG_TTL_MS } from "../store.js";
import type { Cluster } from "./cluster.js";
import { listenerRecord, PRESENCE_TTL_MS, presenceKey, SharedTools } from "./presence.js";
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

  /** Some server's state has changed, and with it perhaps its listeners'. */
  refreshShared(): void {
    for (const view of this.#views.values()) {
      if (view.followers.length > 0 || view.listeners.some(({ link }) => link.remote)) void this.refresh(view.id);
    }
  }

  /**
   * Writes a listener of ours as it now is, or that it has left, and resolves when the followers know.
   * `from` is the server that held it before a resume.
   */
  publish(listener: Listener, from?: string): Promise<unknown> {
    const { store, nodes, chores } = this.cluster;
    const key = presenceKey(listener.conversation.id, `listener/${listener.id}`);
    return chores.attempt(listener.id, async () => {
      const { link } = listener;
      if (!(link instanceof Session) || this.cluster.closing) return;
      if (listener.left) await store.delete(key, nodes.id);
      else {
        const { key: tools, saved } = this.tools.save(listener.tools);
        const write = { to: nodes.id, value: stored(listenerRecord(listener, link, tools)), ttlMs: PRESENCE_TTL_MS };
        const [, held] = await Promise.all([saved, store.swap(key, { ...write, from })]);
        // After a resume it is ours whoever was last to write it.
        if (held !== true && from !== undefined) await store.swap(key, { ...write, from: held?.holder });
      }
      await this.#announce(listener.conversation.id);
    });
  }

  publishHomes(conversationId: string): Promise<unknown> {
    const { store, hub, chores } = this.cluster;
    const view = this.#views.get(conversationId);
    if (view) view.homesVersion++;
    const homes = hub.router.homesOf(conversationId);
    return chores.attempt(`homes ${conversationId}`, async () => {
      const key = presenceKey(conversationId, "homes");
      await (homes ? store.set(key, stored(homes), LONG_TTL_MS) : store.delete(key));
      await this.#announce(conversationId);
    });
  }

  /** Writes everything again: before it expires, or after the store or the other servers have dropped it. */
  republish(): void {
    this.tools.forgetWrites();
    for (const view of this.#views.values()) {
      for (const listener of view.listeners) void this.publish(listener);
      if (this.cluster.hub.router.homesOf(view.id)) void this.publishHomes(view.id);
      void this.cluster.chores.attempt(`follow ${view.id}`, () => this.#enrol(view));
    }
  }

  /** Stops following the conversations that nothing here has used since the last sweep. */
  sweep(): void {
    const { hub, events, store, nodes } = this.cluster;
    for (const view of this.#views.values()) {
      const { calls, listeners } = hub.roster.find(view.id);
      const needed =
        view.used || calls.size > 0 || events.follows(view.id) || listeners.some(({ link }) => !link.remote);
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

  async #announce(conversationId: string): Promise<void> {
    const view = this.#views.get(conversationId);
    if (!view || !this.cluster.store.bus) return;
    await view.refresh();
    await this.#tell(view);
  }

  async #tell({ id: conversationId, followers }: View): Promise<void> {
    await Promise.all(followers.map((node) => this.cluster.post.ask(node, "changed", { conversationId })));
  }
}
