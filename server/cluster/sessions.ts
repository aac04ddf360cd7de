import { ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame, Feature } from "../../protocol/frames.js";
import { BoundedMap } from "../bounded-map.js";
import { fingerprintOf } from "../hook/call.js";
import type { Listener, Permission } from "../hook/listener.js";
import type { RecordKey } from "../store/store.js";
import type { Admitted } from "../transport/grant.js";
import type { Handover } from "../transport/resumption.js";
import { listenerKey, Session } from "../transport/session.js";
import type { Cluster } from "./cluster.js";
import { stored } from "./journal/records.js";
import { ANSWER_MS, type Letters } from "./post.js";
import { listenerRecord, PRESENCE_TTL_MS, presenceKey } from "./presence.js";
import { RemoteLink } from "./remote-link.js";

/** In the table `sessions`, held by the server that has the client. This shape is stored: add, never change. */
interface SessionRecord {
  node: string;
  subject: string;
  can: readonly Permission[];
  features: readonly Feature[];
  /** Whoever reads the store must not be able to resume. */
  secretHash: string | undefined;
  listeners: { conversationId: string; listenerId: number | undefined; id: string }[];
}

const MOVED = "The client resumed on another server";

const keyOf = (id: string): RecordKey => ({ table: "sessions", scope: id, key: "session" });

const addressesOf = (session: Session): SessionRecord["listeners"] =>
  [...session.listeners.values()].map(({ conversation, listenerId, id }) => ({
    conversationId: conversation.id,
    listenerId,
    id,
  }));

/** Lets a client resume on another server than the one that it left: one of a cluster, or the next after a restart. */
export class Sessions {
  /** Where the clients that we have handed over went. */
  readonly #moved = new BoundedMap<string, string>({ maxEntries: 100_000, maxAgeMs: 60_000 });
  readonly #taking = new Map<string, Promise<Session | undefined>>();
  /** For each client that we have handed over: when to remove what its taker has not written over. */
  readonly #leftovers = new Map<string, NodeJS.Timeout>();

  constructor(private readonly cluster: Cluster) {}

  /** Writes a session as it now is, or that it has ended. */
  save(session: Session): Promise<unknown> {
    const { store, nodes, chores } = this.cluster;
    return chores.attempt(`session ${session.id}`, async () => {
      if (this.cluster.closing || this.#moved.get(session.id)) return;
      if (session.ended) return store.delete(keyOf(session.id), nodes.id);
      const { subject, can, features, resumption } = session;
      const listeners = addressesOf(session);
      const secretHash = resumption && fingerprintOf(resumption.secret);
      const record: SessionRecord = { node: nodes.id, subject, can, features, secretHash, listeners };
      const covered = nodes.cover(resumption?.windowMs ?? 0);
      const saved = store.swap(keyOf(session.id), {
        from: undefined,
        to: nodes.id,
        value: stored(record),
        ttlMs: PRESENCE_TTL_MS,
      });
      await Promise.all([covered, saved]);
    });
  }

  /** Before a welcome: brings here the session that the client asks to resume, or ends the one that it has given up. */
  async fetch({ resume, replaces }: ClientFrame<"Hello">, grant: Admitted): Promise<void> {
    if (replaces && !this.cluster.board.sessions.has(replaces)) await this.#end(replaces, grant.subject);
    if (!resume) return;
    const { clientId, secret } = resume;
    // One at a time, since an attempt that the client has given up may still be under way.
    const taking = Promise.allSettled([this.#taking.get(clientId)]).then(() => this.#take(clientId, secret, grant));
    this.#taking.set(clientId, taking);
    const taken = await taking.finally(() => this.#taking.get(clientId) === taking && this.#taking.delete(clientId));
    // An attempt on another server has taken it from us. A welcome would now make the client drop its ledger.
    if (taken && !this.cluster.board.sessions.has(clientId)) throw new ToolferryError("replaced", MOVED);
  }

  /** Another server says that it has taken a client of ours, and is given its messages. */
  async giveUp(id: string, to: string): Promise<Handover | undefined> {
    const { board, nodes, directory } = this.cluster;
    await Promise.allSettled([this.#taking.get(id)]);
    const session = board.sessions.get(id);
    // The word may be so late that the client is back.
    if (!session || (await this.#read(id))?.node === nodes.id) return undefined;
    session.connection?.close("replaced", MOVED);
    // A follower that knows it to be away holds its messages, and its answer comes behind those that it has sent.
    const told = Promise.allSettled([...session.listeners.values()].map((listener) => directory.publish(listener)));
    let timer: NodeJS.Timeout | undefined;
    await Promise.race([told, new Promise((resolve) => (timer = setTimeout(resolve, ANSWER_MS / 2)))]);
    clearTimeout(timer);
    return this.#handOver(session, to);
  }

  /** The word that `suspect` has taken a client of ours may never come, so the store is asked. */
  async yieldIfTaken(session: Session, suspect: string): Promise<void> {
    const node = (await this.#read(session.id))?.node ?? suspect;
    if (node !== this.cluster.nodes.id) this.#handOver(session, node);
  }

  close(): void {
    for (const timer of this.#leftovers.values()) clearTimeout(timer);
    this.#leftovers.clear();
    this.#moved.clear();
  }

  /** A message for a client that has moved could now only arrive out of order, so the client is told of a gap. */
  missed(session: string, frame: Letters["frame"]["frame"]): void {
    const node = this.#moved.get(session);
    if (node && (frame.type === "Message" || frame.type === "Gap"))
      this.cluster.post.tell(node, "frame", { session, frame: { type: "Gap" } });
  }

  async #read(id: string): Promise<SessionRecord | undefined> {
    return (await this.cluster.store.get(keyOf(id))) as SessionRecord | undefined;
  }

  /** Another server has the client now. Its listeners stay, with their calls, and are reached through that server. */
  #handOver(session: Session, to: string): Handover | undefined {
    const { board, directory, relay, chores, nodes } = this.cluster;
    const { id } = session;
    if (session.ended) return undefined;
    this.#moved.set(id, to);
    const listeners = addressesOf(session);
    for (const listener of session.listeners.values()) {
      const record = listenerRecord(listener, session, directory.tools.keyOf(listener.tools));
      relay.left(listener);
      listener.link = new RemoteLink(this.cluster, to, { ...record, connected: false });
      // The taker's record may be there already.
      void directory.refresh(listener.conversation.id);
    }
    session.listeners.clear();
    const handover = session.resumption?.handOver();
    session.end("closed");
    session.connection?.close("replaced", MOVED);
    // If the taker has died meanwhile, a record under our name would stand for as long as we live.
    const erase = async (): Promise<void> => {
      this.#leftovers.delete(id);
      if (!board.sessions.has(id) && !this.#taking.has(id)) await this.#erase(id, { node: nodes.id, listeners });
    };
    clearTimeout(this.#leftovers.get(id));
    this.#leftovers.set(
      id,
      setTimeout(() => chores.attempt(`erase ${id}`, erase), session.resumption?.windowMs).unref(),
    );
    return handover;
  }

  async #take(id: string, secret: string, grant: Admitted): Promise<Session | undefined> {
    const { store, nodes, board, post, directory } = this.cluster;
    const record = await this.#read(id);
    if (!record || record.subject !== grant.subject || record.secretHash !== fingerprintOf(secret)) return;
    const own = board.sessions.get(id);
    if (own && record.node === nodes.id) return own;
    // The client has been elsewhere, and the word has not reached us.
    if (own) this.#handOver(own, record.node);
    const alive = await nodes.isAlive(record.node);
    if (nodes.state(record.node) === "gone") return void (await this.#erase(id, record));
    const conversations = [...new Set(record.listeners.map(({ conversationId }) => conversationId))];
    await Promise.all(conversations.map(async (each) => directory.follow(each) ?? directory.refresh(each)));

    const taken = {
      from: record.node,
      to: nodes.id,
      value: stored({ ...record, node: nodes.id }),
      ttlMs: PRESENCE_TTL_MS,
    };
    if ((await store.swap(keyOf(id), taken)) !== true) throw new ToolferryError("replaced", MOVED);
    let handover: unknown;
    if (record.node !== nodes.id && alive) handover = await post.ask(record.node, "handover", { session: id });
    else if (record.node !== nodes.id) post.tell(record.node, "handover", { session: id });
    if (this.cluster.closing) return;

    this.#moved.delete(id);
    // With the permissions that it had, so that the welcome closes the listeners that the new token does not cover.
    const session = new Session(board, { ...grant, can: record.can }, record.features, id);
    if (!session.resumption) return;
    board.sessions.set(id, session);
    session.resumption.restore(secret, handover as Handover | undefined);
    const published = record.listeners.map((address) => {
      const listener = this.cluster.hub.roster
        .find(address.conversationId)
        .listeners.find((each) => each.id === address.id);
      if (listener?.link instanceof RemoteLink) return this.#adopt(session, listener, listener.link);
      const { conversationId, listenerId } = address;
      const message = "The listener was replaced or removed while its client was away.";
      return session.resumption?.noteClosed({
        type: "ListenerClosed",
        conversationId,
        listenerId,
        code: "replaced",
        message,
      });
    });
    await Promise.all(published);
    return session;
  }

  #adopt(session: Session, listener: Listener, remote: RemoteLink): Promise<unknown> {
    listener.link = session;
    session.listeners.set(
      listenerKey({ conversationId: listener.conversation.id, listenerId: listener.listenerId }),
      listener,
    );
    const { relay, nodes, directory } = this.cluster;
    for (const { frame } of remote.takeHeld()) relay.toClient({ session: session.id, frame }, nodes.id);
    return directory.publish(listener);
  }

  async #end(id: string, subject: string): Promise<void> {
    const { nodes, post } = this.cluster;
    const record = await this.#read(id);
    if (record?.subject !== subject) return;
    if (record.node !== nodes.id && (await nodes.isAlive(record.node)))
      await post.ask(record.node, "end", { session: id });
    await this.#erase(id, record);
  }

  /** Removes those of a session's records that `node` still holds. */
  async #erase(id: string, { node, listeners }: Pick<SessionRecord, "node" | "listeners">): Promise<void> {
    const { store, directory } = this.cluster;
    await Promise.all([
      store.delete(keyOf(id), node),
      ...listeners.map(async ({ conversationId, id: listener }) => {
        await store.delete(presenceKey(conversationId, `listener/${listener}`), node);
        await directory.announce(conversationId);
      }),
    ]);
  }
}
