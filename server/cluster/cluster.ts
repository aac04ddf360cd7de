import { errorFields } from "../../base/log.js";
import type { ClientFrame } from "../../protocol/frames.js";
import type { Hook } from "../hook/hook.js";
import type { Listener } from "../hook/listener.js";
import { type StopOrder, stopCalls } from "../hook/stop.js";
import type { Settings } from "../pipeline/settings.js";
import type { Timeouts } from "../pipeline/timeouts.js";
import type { Store } from "../store/store.js";
import type { Access } from "../transport/access.js";
import type { Authenticator } from "../transport/authenticator.js";
import type { CallFrame, OtherServers } from "../transport/other-servers.js";
import { Session } from "../transport/session.js";
import type { Sessions } from "../transport/sessions.js";
import { Departure } from "./departure.js";
import { DeviceSharing } from "./device-sharing.js";
import { Directory } from "./directory.js";
import { callOffUnfinished } from "./journal/call-off.js";
import { Journaling } from "./journal/journaling.js";
import { type UnfinishedTurn, unfinishedTurns } from "./journal/unfinished.js";
import { Membership } from "./membership.js";
import { Nodes } from "./nodes.js";
import { Orphans } from "./orphans.js";
import type { Peering } from "./peering.js";
import { type Droppable, type Letters, Post } from "./post.js";
import { PRESENCE_TTL_MS, presenceKey } from "./presence.js";
import { Publisher } from "./publisher.js";
import { Relay } from "./relay.js";
import { RemotePeer } from "./remote-peer.js";
import { SessionRecords } from "./session-records.js";
import type { Setting, SettingKind } from "./setting-records.js";
import { SharedSettings } from "./shared-settings.js";
import { paced, StoreRetries } from "./store-retries.js";
import { Takeover } from "./takeover.js";

/** A conversation that nothing here uses is followed for one or two of these. */
const SWEEP_MS = 60_000;

type SharedEvent = "message" | "messageGap";

interface ClusterParts {
  hook: Peering["hook"] & Pick<Hook, "pending" | "forwarder">;
  store: Store;
  sessions: Sessions;
  authenticator: Authenticator;
  settings: Settings;
  timeouts: Timeouts;
  heartbeatMs: number;
  events: {
    /** Whether the application has an event handler on this conversation. */
    follows(conversationId: string): boolean;
    emit(name: SharedEvent, event: Letters[SharedEvent] & { conversationId: string }, remote: true): void;
    emit(name: "toolsChanged", event: { conversationId: string }, remote: true): void;
  };
}

/**
 * What a durable store adds to a server: its dealings with the other servers on that store. A restart is the same
 * problem as a cluster in which the other server is dead, so SQLite and Redis share all of this.
 */
export class Cluster implements OtherServers {
  readonly nodes: Nodes;
  readonly post: Post;
  readonly membership: Membership;
  /** The pipeline's recorder. */
  readonly journaling: Journaling;
  readonly deviceSharing: DeviceSharing;
  readonly #peering: Peering;
  readonly #relay: Relay;
  readonly #orphans: Orphans;
  readonly #directory: Directory;
  readonly #records: SessionRecords;
  readonly #publisher: Publisher;
  readonly #takeover: Takeover;
  readonly #departure: Departure;
  readonly #settings: SharedSettings;
  readonly #onDrop: ((conversationId: string, what: Droppable) => void)[] = [];
  readonly #closing = new AbortController();
  #timers: NodeJS.Timeout[] = [];
  #republications = 0;

  constructor(private readonly parts: ClusterParts) {
    const { hook, store, sessions, authenticator, timeouts, events } = parts;
    const retries = new StoreRetries();
    const nodes = new Nodes(store, retries, parts.heartbeatMs, sessions.resumeWindowMs);
    const post = new Post(store.bus, nodes.id, (node) => nodes.state(node) === "alive", hook.log);
    const peering: Peering = { hook, store, retries, nodes, post, closing: this.#closing.signal };
    const membership = new Membership({ ...peering, sessions, authenticator });
    const relay = new Relay({ ...peering, sessions });
    const settings = new SharedSettings({
      ...peering,
      settings: parts.settings,
      share: (conversationId, kind) => void this.#share(conversationId, kind),
      learnt: (conversationId) => events.emit("toolsChanged", { conversationId }, true),
    });
    const directory = new Directory({
      ...peering,
      settings,
      ready: () => membership.ready(),
      hasSubscribers: (conversationId) => events.follows(conversationId),
    });
    const records = new SessionRecords({ ...peering, sessions, directory, relay });
    const publisher = new Publisher({ ...peering, directory, records });
    const departure = new Departure({ ...peering, sessions, records, directory, publisher });

    this.nodes = nodes;
    this.post = post;
    this.membership = membership;
    this.journaling = new Journaling({ ...peering, directory, timeouts, forwarder: hook.forwarder });
    this.deviceSharing = new DeviceSharing({ ...peering, directory, publisher });
    this.#peering = peering;
    this.#relay = relay;
    this.#orphans = new Orphans({ ...peering, relay, timeouts });
    this.#directory = directory;
    this.#records = records;
    this.#publisher = publisher;
    this.#departure = departure;
    this.#settings = settings;
    this.#takeover = new Takeover({ ...peering, sessions, records, directory, publisher, relay, departure });
  }

  /** Starts the timers and subscriptions. The constructor does not, since an option that is refused later would leak them. */
  start(): void {
    const { hook, sessions, store } = this.parts;
    this.nodes.onChange((nodes) => {
      for (const node of nodes) if (this.nodes.state(node) !== "alive") this.post.lost(node);
      this.#directory.refreshFor(nodes);
      this.#orphans.reviewRoutesOfDead();
    });
    this.nodes.onLapse(() => {
      // Frames that were on their way may be lost, and other servers may have dropped this one's routes.
      for (const [listener, peer] of this.#directory.remotes()) peer.repeat(listener);
      void this.#republish();
    });
    hook.registry.onChange((listener) => this.#listenerChanged(listener));
    hook.router.onChange((conversationId) => this.#publisher.publishHomes(conversationId));
    this.#directory.onContested((listener) => void this.#publisher.publish(listener));
    sessions.onChange((session) => {
      void this.#records.save(session);
      if (store.bus) for (const listener of session.listeners.values()) void this.#publisher.publish(listener);
    });
    this.#takeLetters();
    this.#timers = [
      setInterval(() => this.#directory.sweep(), SWEEP_MS).unref(),
      setInterval(() => this.#republish(), PRESENCE_TTL_MS / 4).unref(),
    ];
    void this.#peering.retries.attempt("start", () => this.membership.ready());
  }

  follow(conversationId: string): Promise<void> | undefined {
    return this.#directory.follow(conversationId);
  }

  /** Follows a conversation for an event handler, which has no caller to tell of a failure. */
  keepFollowing(conversationId: string): void {
    void this.#peering.retries.attempt(`follow ${conversationId}`, async () => this.follow(conversationId));
  }

  async beforeWelcome(hello: ClientFrame<"Hello">, access: Access): Promise<void> {
    await this.membership.ready();
    await this.#takeover.fetch(hello, access);
  }

  published(listener: Listener): Promise<void> {
    return this.#publisher.published(listener);
  }

  nextTry(): Promise<void> {
    return this.#peering.retries.nextTry();
  }

  storeFailed(error: unknown): void {
    this.parts.hook.log.error(errorFields(error), "the store failed");
  }

  passOn(session: Session, listener: Listener, frame: CallFrame): boolean {
    return this.#relay.fromClient(session, listener, frame);
  }

  passOnMalformed(session: Session, ticket: string, problem: string, tooLarge: boolean): boolean {
    return this.#relay.malformed(session, ticket, problem, tooLarge);
  }

  reviewTicket(session: Session, listener: Listener, ticket: string, frame?: CallFrame): void {
    this.#orphans.review({ session, listener, ticket, frame: frame && this.#relay.carriable(frame, ticket) });
  }

  /**
   * Passes a client's message, or a gap in its messages, to the servers that follow its conversation. If there are any,
   * it resolves when this server's death would no longer keep the message from them.
   */
  tellFollowers<Kind extends SharedEvent>(
    from: Listener,
    kind: Kind,
    letter: Letters[Kind],
  ): Promise<unknown> | undefined {
    const followers = this.#directory.followers(from.conversationId);
    for (const node of followers) this.post.tell(node, kind, letter);
    if (kind === "message" && from.peer instanceof Session) this.#relay.holdBack(from.peer, followers);
    return followers.length > 0 ? Promise.all(followers.map((node) => this.post.sent(node))) : undefined;
  }

  /** Cancels the calls that other servers, alive or dead, have open in a conversation. */
  async cancel(conversationId: string, childId: string | undefined): Promise<void> {
    await this.follow(conversationId);
    const followers = this.#directory.followers(conversationId);
    await Promise.all(followers.map((node) => this.post.ask(node, "cancel", { conversationId, childId })));
    await callOffUnfinished(this.#peering, conversationId, childId).catch((error) => this.storeFailed(error));
  }

  /** Stops calls on the other servers, and resolves with their number. Stopping all also ends those of dead servers. */
  async stop(order: StopOrder): Promise<number> {
    const { conversationId, key, callId } = order;
    await this.follow(conversationId);
    const followers = this.#directory.followers(conversationId);
    const counts = await Promise.all(followers.map((node) => this.post.ask(node, "stop", order)));
    if (key === undefined && callId === undefined) await callOffUnfinished(this.#peering, conversationId);
    return counts.reduce<number>((sum, count) => sum + Number(count ?? 0), 0);
  }

  /** Removes a listener whose client is on another server, or was on one that has died. */
  async removeListener({ id, conversationId, peer }: Listener): Promise<void> {
    if (!(peer instanceof RemotePeer)) return;
    if (this.nodes.state(peer.node) === "alive") await this.post.ask(peer.node, "remove", { conversationId, id });
    await this.parts.store.delete(presenceKey(conversationId, `listener/${id}`), peer.node);
    await (this.parts.store.bus ? this.#directory.announce(conversationId) : this.#directory.refresh(conversationId));
  }

  /** Resolves when every server has a setting that was just changed here. If it rejects, this server goes on trying. */
  shareSetting(conversationId: string, kind: SettingKind, setting: Setting): Promise<void> {
    this.#settings.changed(conversationId, kind, setting);
    return this.#share(conversationId, kind);
  }

  /** Calls `handler` when another server wants this one to drop what it holds of a conversation. */
  onDrop(handler: (conversationId: string, what: Droppable) => void): void {
    this.#onDrop.push(handler);
  }

  /** Has every other server drop what it holds of a conversation. For `all`, clear and share the settings first. */
  async dropElsewhere(conversationId: string, what: Droppable): Promise<void> {
    if (this.parts.store.bus) {
      await this.membership.ready();
      // A store that refuses writes takes no letters, and their answers would be awaited in vain.
      await Promise.all([this.nodes.checkWritable(), this.nodes.refresh()]);
      await this.post.askAll(this.nodes.others, "drop", { conversationId, what });
    }
    if (what === "all") await this.#settings.eraseCleared(conversationId);
  }

  async unfinishedTurns(conversationId: string | undefined): Promise<UnfinishedTurn[]> {
    await this.membership.ready();
    return unfinishedTurns(this.parts.store, this.nodes, conversationId);
  }

  /** The first step of a shutdown, while all still works. Returns nothing if there is nothing to wait for. */
  prepareToClose(): Promise<unknown> | undefined {
    const { written } = this.#settings;
    return this.parts.store.bus ? Promise.all([written, this.#departure.disconnect()]) : written;
  }

  /** The second step, just before the sessions and calls end. */
  beginClosing(): void {
    this.#departure.collect();
    this.#closing.abort();
  }

  async close(): Promise<void> {
    for (const timer of this.#timers) clearInterval(timer);
    for (const part of [this.journaling, this.#peering.retries, this.#orphans, this.#records, this.#relay])
      part.close();
    this.#directory.clear();
    await this.#departure.write();
    await this.nodes.close().catch((error) => this.storeFailed(error));
    for (const node of this.nodes.others) this.post.tell(node, "leaving", {});
    this.post.close();
    this.#departure.clear();
    this.#settings.clear();
  }

  #share(conversationId: string, kind: SettingKind): Promise<void> {
    return this.#peering.retries.attempt(`${kind} ${conversationId}`, async () => {
      await this.#settings.write(conversationId, kind);
      await this.#directory.announceSettings(conversationId);
    });
  }

  #listenerChanged(listener: Listener): void {
    const { peer } = listener;
    if (this.#closing.signal.aborted && peer instanceof RemotePeer) peer.flush();
    if (!(peer instanceof Session)) return;
    if (listener.left) this.#relay.left(listener);
    this.#publisher.changed(listener, peer);
  }

  async #republish(): Promise<void> {
    const round = ++this.#republications;
    const stop = (): boolean => this.#closing.signal.aborted || round !== this.#republications;
    void this.#peering.retries.attempt("revocations", () => this.membership.loadRevocations());
    this.#directory.tools.forgetWrites();
    this.deviceSharing.republish();
    await paced([...this.parts.sessions.values()], (session) => this.#records.save(session), stop);
    await this.#publisher.republish(stop);
  }

  #takeLetters(): void {
    const { hook, sessions, events } = this.parts;
    this.post.listen({
      frame: (letter, from) => {
        const session = sessions.get(letter.session);
        return session ? this.#relay.toClient(session, letter, from) : this.#records.missed(letter);
      },
      ack: (letter, from) => this.#relay.acknowledged(letter, from),
      drained: async ({ session }) => {
        await sessions.get(session)?.drained();
        return true;
      },
      client: (letter, from) => this.#relay.received(letter, from),
      message: (letter) => events.emit("message", { ...letter, conversationId: letter.listener.conversationId }, true),
      messageGap: (letter) =>
        events.emit("messageGap", { ...letter, conversationId: letter.listener.conversationId }, true),
      changed: async ({ conversationId }) => {
        await this.#directory.refresh(conversationId);
        return true;
      },
      drop: ({ conversationId, what }) => {
        if (what === "all") this.#settings.forgotten(conversationId);
        for (const handler of this.#onDrop) handler(conversationId, what);
      },
      cancel: ({ conversationId, childId }) => hook.pending.cancel(conversationId, childId),
      stop: (order) => stopCalls(hook.pending, order),
      revoked: (revocation) => this.membership.learn([revocation]),
      handover: ({ session }, from) => this.#takeover.giveUp(session, from),
      end: ({ session }) => sessions.replace(sessions.get(session)),
      device: (letter) => this.deviceSharing.received(letter),
      remove: ({ conversationId, id }) => {
        const listener = hook.conversations.find(conversationId).listeners.find((each) => each.id === id);
        if (listener && !listener.peer.remote) hook.registry.remove(listener);
      },
      leaving: () => this.nodes.refresh(),
    });
  }
}
