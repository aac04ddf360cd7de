import type { Value } from "../../protocol/value.js";
import type { Listener } from "../hook/listener.js";
import type { Peering } from "./peering.js";
import { PRESENCE_TTL_MS, presenceKey, SharedTools } from "./presence.js";
import { RemotePeer } from "./remote-peer.js";
import type { SharedSettings } from "./shared-settings.js";
import { paced } from "./store-retries.js";
import { View, type ViewParts } from "./view.js";

interface DirectoryParts extends Peering {
  settings: SharedSettings;
  /** Resolves once this server is known to the others. */
  ready(): Promise<void>;
  /** Whether the application has an event handler on this conversation. */
  hasSubscribers(conversationId: string): boolean;
}

/**
 * Reads who listens where. A server follows only the conversations that it has to do with, and is told when they
 * change, so a call costs the same however many servers there are.
 */
export class Directory {
  readonly tools: SharedTools;
  readonly #views = new Map<string, View>();
  readonly #viewParts: ViewParts;
  readonly #onContested: ((listener: Listener) => void)[] = [];

  readonly #onNotes: ((conversationId: string) => void)[] = [];

  constructor(private readonly parts: DirectoryParts) {
    this.tools = new SharedTools(parts.store);
    const contested = (listener: Listener): void => {
      for (const handler of this.#onContested) handler(listener);
    };
    const noted = (conversationId: string): void => {
      for (const handler of this.#onNotes) handler(conversationId);
    };
    this.#viewParts = { ...parts, tools: this.tools, contested, noted };
  }

  /** Calls `handler` for a listener of this server whose record another server has written. */
  onContested(handler: (listener: Listener) => void): void {
    this.#onContested.push(handler);
  }

  /** Calls `handler` when a conversation's notes may have changed. */
  onNotes(handler: (conversationId: string) => void): void {
    this.#onNotes.push(handler);
  }

  notesOf(conversationId: string): ReadonlyMap<string, Value> | undefined {
    return this.#views.get(conversationId)?.notes;
  }

  get views(): View[] {
    return [...this.#views.values()];
  }

  followers(conversationId: string): readonly string[] {
    return this.#views.get(conversationId)?.followers ?? [];
  }

  /** Resolves once the hook knows the conversation's listeners. Returns nothing if it does already. */
  follow(conversationId: string): Promise<void> | undefined {
    let view = this.#views.get(conversationId);
    if (!view) {
      view = new View(this.#viewParts, conversationId);
      this.#views.set(conversationId, view);
    }
    if (!view.loaded) view.loading ??= this.#load(view);
    view.used = true;
    return view.loading;
  }

  refresh(conversationId: string): Promise<unknown> | undefined {
    const view = this.#views.get(conversationId);
    return view && this.parts.retries.attempt(`view ${conversationId}`, () => view.refresh());
  }

  /** These servers' states have changed, and with them their listeners'. */
  refreshFor(nodes: ReadonlySet<string>): void {
    if (nodes.size === 0) return;
    const views = this.views.filter((view) => view.involves(nodes));
    const stop = (): boolean => this.parts.closing.aborted;
    void paced(views, ({ id }) => this.refresh(id), stop);
  }

  homesChanged(conversationId: string): void {
    const view = this.#views.get(conversationId);
    if (view) view.homesVersion++;
  }

  /** Every client on another server, in the conversations that this server follows. */
  *remotes(): Iterable<[Listener, RemotePeer]> {
    for (const view of this.#views.values()) {
      for (const listener of view.listeners) if (listener.peer instanceof RemotePeer) yield [listener, listener.peer];
    }
  }

  /**
   * Writes this server down as a follower, and then reads the conversation. Whoever changes a listener also writes and
   * then reads, so at least one of the two sees the other.
   */
  async enrol(view: View): Promise<void> {
    const { store, nodes } = this.parts;
    const enrolled = store.bus && store.set(presenceKey(view.id, `node/${nodes.id}`), true, PRESENCE_TTL_MS);
    await Promise.all([enrolled, view.refresh()]);
    await this.#tell(view);
  }

  /** Reads a conversation's presence again, and has its followers do so. False if one of them did not answer in time. */
  async announce(conversationId: string): Promise<boolean> {
    const view = this.#views.get(conversationId);
    if (!view || !this.parts.store.bus) return true;
    await view.refresh();
    return this.#tell(view);
  }

  /** As `announce`, but waits for every live follower. Rejects if one of them does not answer. */
  async announceSettings(conversationId: string): Promise<void> {
    const { post, hook } = this.parts;
    await this.follow(conversationId);
    await this.#views.get(conversationId)?.refresh();
    const answers = await post.askAll(this.followers(conversationId), "changed", { conversationId });
    if (answers.includes(null))
      hook.log.warn({ conversationId }, "a server of release 0.1.0 has this conversation, and ignores its settings");
  }

  /** Stops following the conversations that nothing here has used since the last sweep. */
  sweep(): void {
    const { hook, hasSubscribers, store, nodes } = this.parts;
    for (const view of this.#views.values()) {
      const { calls, listeners } = hook.conversations.find(view.id);
      const tied = listeners.some(({ peer }) => !(peer instanceof RemotePeer) || peer.holding);
      const needed = view.used || calls.size > 0 || hasSubscribers(view.id) || tied;
      view.used = false;
      if (needed || view.loading) continue;
      this.#drop(view);
      for (const listener of listeners) hook.registry.leave(listener, "closed");
      hook.router.restore(view.id, undefined);
      this.parts.settings.unfollowed(view.id);
      if (store.bus) store.delete(presenceKey(view.id, `node/${nodes.id}`)).catch(() => {});
    }
  }

  clear(): void {
    for (const view of this.#views.values()) this.#drop(view);
  }

  #drop(view: View): void {
    view.dropped = true;
    this.#views.delete(view.id);
  }

  async #load(view: View): Promise<void> {
    try {
      await this.parts.ready();
      await this.enrol(view);
      view.loaded = true;
    } finally {
      view.loading = undefined;
    }
  }

  async #tell({ id: conversationId, followers }: View): Promise<boolean> {
    const answers = followers.map((node) => this.parts.post.ask(node, "changed", { conversationId }));
    return !(await Promise.all(answers)).includes(undefined);
  }
}
