import { ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame } from "../../protocol/frames.js";
import type { Limits } from "../../protocol/limits.js";
import type { EventBus } from "../events.js";
import type { Call } from "../hook/call.js";
import type { Hub } from "../hook/hub.js";
import type { Listener } from "../hook/listener.js";
import { CANCELLED } from "../hook/pending.js";
import { errorFields } from "../log.js";
import type { Store } from "../store/store.js";
import type { Admitted } from "../transport/grant.js";
import { Session } from "../transport/session.js";
import type { Switchboard } from "../transport/switchboard.js";
import { MAX_TOKEN_TTL_MS } from "../transport/tokens.js";
import { Chores, paced } from "./chores.js";
import { Directory } from "./directory.js";
import { callOffUnfinished } from "./journal/call-off.js";
import { Nodes } from "./nodes.js";
import { Orphans } from "./orphans.js";
import { type CallFrame, type Letters, Post } from "./post.js";
import { PRESENCE_TTL_MS } from "./presence.js";
import { Relay } from "./relay.js";
import { RemoteLink } from "./remote-link.js";
import { Sessions } from "./sessions.js";

/** A conversation that nothing here uses is followed for one or two of these. */
const SWEEP_MS = 60_000;

/**
 * What a durable store adds to a server: its dealings with the other servers on that store. A restart is the same
 * problem as a cluster, in which the other server is dead, so SQLite and Redis share all of this.
 */
export class Cluster {
  readonly hub: Hub;
  readonly limits: Limits;
  readonly chores = new Chores();
  readonly nodes: Nodes;
  readonly post: Post;
  readonly directory: Directory;
  readonly relay = new Relay(this);
  readonly orphans = new Orphans(this);
  readonly sessions = new Sessions(this);
  /** From here on nothing is published or cancelled, so that the next server finds things as they were. */
  closing = false;
  #ready: Promise<void> | undefined;
  #rechecking = false;
  #republications = 0;
  readonly #timers: NodeJS.Timeout[];
  readonly #published = new WeakMap<Listener, Promise<unknown>>();

  constructor(
    readonly store: Store,
    readonly board: Switchboard,
    readonly events: EventBus,
  ) {
    this.hub = board.hub;
    this.limits = board.hub.limits;
    this.nodes = new Nodes(store, board.heartbeatMs, board.resumeWindowMs, {
      changed: (nodes) => {
        this.directory.refreshFor(nodes);
        this.relay.dropDeadRoutes();
      },
      lapsed: () => {
        // What was on its way may be lost, and others may have dropped our routes.
        for (const [listener, link] of this.directory.remotes()) link.repeat(listener);
        void this.#republish();
      },
    });
    this.post = new Post(store.bus, this.nodes.id, (node) => this.nodes.state(node) === "alive", this.hub.log);
    this.directory = new Directory(this);
    this.hub.roster.changed = (listener) => this.#listenerChanged(listener);
    this.hub.router.changed = (conversationId) => this.directory.publishHomes(conversationId);
    this.#listen();
    this.#timers = [
      setInterval(() => this.directory.sweep(), SWEEP_MS).unref(),
      setInterval(() => this.#republish(), PRESENCE_TTL_MS / 4).unref(),
    ];
    void this.chores.attempt("start", () => this.ready());
  }

  /** Resolves once this server is known to the others, and knows what has been revoked. */
  ready(): Promise<void> {
    if (this.closing) return Promise.reject(new ToolferryError("closed", "The server has closed."));
    this.#ready ??= this.nodes.start().then(() => this.#loadRevocations());
    this.#ready.catch(() => {
      this.#ready = undefined;
    });
    return this.#ready;
  }

  follow(conversationId: string): Promise<void> | undefined {
    return this.directory.follow(conversationId);
  }

  /** For a subscription, which has no caller to tell of a failure. */
  keepFollowing(conversationId: string): void {
    void this.chores.attempt(`follow ${conversationId}`, async () => this.follow(conversationId));
  }

  /** A server that is not known to be alive has been heard from: it is new, or has woken, or those were last words. */
  recheckNodes(): void {
    if (this.#rechecking) return;
    this.#rechecking = true;
    void this.chores.attempt("nodes", async () => {
      await this.nodes.refresh();
      this.#rechecking = false;
      this.relay.dropDeadRoutes();
    });
  }

  storeFailed(error: unknown, call?: Call): void {
    this.hub.log.error(
      { conversationId: call?.conversation.id, callId: call?.id, ...errorFields(error) },
      "the store failed",
    );
  }

  async beforeWelcome(hello: ClientFrame<"Hello">, grant: Admitted): Promise<void> {
    await this.ready();
    await this.sessions.fetch(hello, grant);
    if (this.board.authenticator.isRevoked(grant)) throw new ToolferryError("revoked", "The token has been revoked.");
  }

  /** Resolves when a dispatch on any server would find the listener as it now is. */
  async published(listener: Listener): Promise<void> {
    await this.#published.get(listener);
  }

  /** A client has lost its socket, resumed, changed its permissions or ended. */
  sessionChanged(session: Session): void {
    void this.sessions.save(session);
    if (this.store.bus) for (const listener of session.listeners.values()) void this.directory.publish(listener);
  }

  /** A frame about a call that no server is known to wait on. */
  stray(session: Session, listener: Listener, frame: CallFrame, ticket: string): void {
    this.orphans.review({ session, listener, ticket, frame: this.relay.carriable(frame, ticket) });
  }

  /** Tells the servers that follow a conversation. */
  tellFollowers<Kind extends "message" | "messageGap">(
    conversationId: string,
    kind: Kind,
    letter: Letters[Kind],
  ): void {
    const followers = this.directory.followers(conversationId);
    for (const node of followers) this.post.tell(node, kind, letter);
    const link = this.hub.roster.find(conversationId).listeners.find(({ id }) => id === letter.listener.id)?.link;
    if (kind === "message" && link instanceof Session) this.relay.holdBack(link, followers);
  }

  async cancel(conversationId: string, childId: string | undefined): Promise<void> {
    await this.follow(conversationId);
    await Promise.all(
      this.directory
        .followers(conversationId)
        .map((node) => this.post.ask(node, "cancel", { conversationId, childId })),
    );
    await callOffUnfinished(this, conversationId, childId).catch((error) => this.storeFailed(error));
  }

  /** Rejects if the store is down, and then goes on trying. */
  async revoked(key: string, at: number): Promise<void> {
    await this.chores.attempt(`revoke ${key}`, async () => {
      await this.ready();
      await this.store.set({ table: "revocations", scope: "all", key }, at, MAX_TOKEN_TTL_MS);
      await this.nodes.refresh();
      await Promise.all(this.nodes.others.map((node) => this.post.ask(node, "revoked", { key, at })));
    });
  }

  async close(): Promise<void> {
    this.closing = true;
    for (const timer of this.#timers) clearInterval(timer);
    for (const part of [this.chores, this.orphans, this.sessions, this.relay]) part.close();
    this.directory.clear();
    await this.nodes.close().catch((error) => this.storeFailed(error));
    for (const node of this.nodes.others) this.post.tell(node, "leaving", {});
    this.post.close();
  }

  #listenerChanged(listener: Listener): void {
    const session = listener.link;
    if (this.closing && session instanceof RemoteLink) session.flush();
    if (!(session instanceof Session)) return;
    if (listener.left) this.relay.left(listener);
    // The session's own table of listeners is brought up to date after this.
    const saved = Promise.resolve().then(() => this.sessions.save(session));
    const published = Promise.all([saved, this.directory.publish(listener)]);
    published.catch(() => {});
    this.#published.set(listener, published);
  }

  async #republish(): Promise<void> {
    const round = ++this.#republications;
    const stop = (): boolean => this.closing || round !== this.#republications;
    void this.chores.attempt("revocations", () => this.#loadRevocations());
    this.directory.tools.forgetWrites();
    await paced([...this.board.sessions.values()], (session) => this.sessions.save(session), stop);
    await this.directory.republish(stop);
  }

  async #loadRevocations(): Promise<void> {
    for (const { key, value } of await this.store.list("revocations", "all"))
      this.board.authenticator.learn(key, Number(value));
    this.board.enforceRevocations();
  }

  #listen(): void {
    const { relay, board, events, sessions } = this;
    this.post.listen({
      frame: (letter, from) => relay.toClient(letter, from),
      ack: (letter, from) => relay.acknowledged(letter, from),
      drained: async ({ session }) => {
        await board.sessions.get(session)?.drained();
        return true;
      },
      client: (letter, from) => relay.received(letter, from),
      message: (letter) => events.emit("message", { ...letter, conversationId: letter.listener.conversationId }, true),
      messageGap: (letter) =>
        events.emit("messageGap", { ...letter, conversationId: letter.listener.conversationId }, true),
      changed: async ({ conversationId }) => void (await this.directory.refresh(conversationId)),
      cancel: ({ conversationId, childId }) => this.hub.interrupt(conversationId, childId, CANCELLED),
      revoked: ({ key, at }) => {
        board.authenticator.learn(key, at);
        board.enforceRevocations();
      },
      handover: ({ session }, from) => sessions.giveUp(session, from),
      end: ({ session }) => board.replace(board.sessions.get(session)),
      leaving: () => this.nodes.refresh(),
    });
  }
}
