import { boundedCache } from "../../base/bounded-cache.js";
import type { Feature } from "../../protocol/frames.js";
import { fingerprintOf } from "../hook/fingerprint.js";
import type { Listener } from "../hook/listener.js";
import type { Permission } from "../hook/peer.js";
import type { RecordKey } from "../store/store.js";
import type { Handover } from "../transport/resumption.js";
import type { Session } from "../transport/session.js";
import type { Sessions } from "../transport/sessions.js";
import type { Directory } from "./directory.js";
import { addressOf, JoinedListeners, type ListenerAddress } from "./joined-listeners.js";
import { stored } from "./journal/records.js";
import type { Peering } from "./peering.js";
import type { Letters } from "./post.js";
import { listenerRecord, PRESENCE_TTL_MS, presenceKey } from "./presence.js";
import type { Relay } from "./relay.js";
import { RemotePeer } from "./remote-peer.js";

/** In the table `sessions`, held by the server that has the client. This shape is stored: add to it, never change it. */
export interface SessionRecord {
  node: string;
  subject: string;
  can: readonly Permission[];
  features: readonly Feature[];
  /** A hash, because whoever reads the store must not be able to resume. */
  secretHash: string | undefined;
  /**
   * In place of `secretHash` while more listeners are in the table `joined`. A 0.1.0 server, which would resume the
   * client without those, then has it start afresh.
   */
  partialSecretHash?: string | undefined;
  listeners: ListenerAddress[];
}

/** A session with up to this many listeners has its whole record written for each change. */
const MAX_REWRITTEN = 16;

interface LargeSession {
  joined: JoinedListeners;
  /** The write that marked the session's record as partial, while that is the latest. */
  partial: Promise<void> | undefined;
}

interface RecordParts extends Peering {
  sessions: Sessions;
  directory: Directory;
  relay: Relay;
}

export const MOVED = "The client resumed on another server";

export const sessionKey = (id: string): RecordKey => ({ table: "sessions", scope: id, key: "session" });

const addressesOf = (session: Session): ListenerAddress[] => [...session.listeners.values()].map(addressOf);

/** Keeps this server's sessions in the store, and lets go of those that another server has taken. */
export class SessionRecords {
  /** The takeovers that this server is in the middle of, by session id. */
  readonly taking = new Map<string, Promise<Session | undefined>>();
  /** For each session that was handed over: the server that took it. */
  readonly movedTo = boundedCache<string, string>({ maxEntries: 100_000, maxAgeMs: 60_000 });
  /** For each session that was handed over: when to remove the records that its new server has not overwritten. */
  readonly #leftovers = new Map<string, NodeJS.Timeout>();
  readonly #large = new WeakMap<Session, LargeSession>();

  constructor(private readonly parts: RecordParts) {}

  async read(id: string): Promise<SessionRecord | undefined> {
    return (await this.parts.store.get(sessionKey(id))) as SessionRecord | undefined;
  }

  /** A record that another server is about to take over, with all its listeners. */
  async complete(id: string, record: SessionRecord): Promise<{ record: SessionRecord; joined: JoinedListeners }> {
    const joined = new JoinedListeners(this.parts.store, id);
    const { partialSecretHash, ...rest } = record;
    if (partialSecretHash === undefined) return { record, joined };
    const byId = new Map([...record.listeners, ...(await joined.read())].map((address) => [address.id, address]));
    return { record: { ...rest, secretHash: partialSecretHash, listeners: [...byId.values()] }, joined };
  }

  /** The session's next whole write removes these records, which its previous server had made. */
  inherit(session: Session, joined: JoinedListeners): void {
    if (joined.ids.size > 0) this.#large.set(session, { joined, partial: undefined });
  }

  /** Writes a session as it now is, with all its listeners, or that it has ended. */
  save(session: Session): Promise<unknown> {
    return this.parts.retries.attempt(`session ${session.id}`, async () => {
      if (this.#isNotOurs(session)) return;
      const large = this.#large.get(session);
      const covered = [...(large?.joined.ids ?? [])];
      if (large) large.partial = undefined;
      await this.#write(session, false);
      await Promise.all(covered.map((id) => large?.joined.remove(id)));
    });
  }

  /** Writes that a listener has joined or left, at a cost that does not grow with the session's other listeners. */
  saveListener(session: Session, listener: Listener): Promise<unknown> | undefined {
    const { store, retries } = this.parts;
    // The end of a session is written once, for all its listeners.
    if (session.ended) return undefined;
    if (session.listeners.size <= MAX_REWRITTEN) return this.save(session);
    const large = this.#large.get(session) ?? { joined: new JoinedListeners(store, session.id), partial: undefined };
    this.#large.set(session, large);
    return retries.attempt(`joined ${listener.id}`, async () => {
      if (this.#isNotOurs(session)) return;
      // A listener that has left may stay in the session's record: a takeover finds that it has no presence.
      if (listener.left) return large.joined.remove(listener.id);
      await Promise.all([large.joined.add(listener), this.#markPartial(session, large)]);
    });
  }

  /** Hands a session over if the store says that another server has it. That server's message may never come. */
  async yieldIfTaken(session: Session, suspect: string): Promise<void> {
    const node = (await this.read(session.id))?.node ?? suspect;
    if (node !== this.parts.nodes.id) this.handOver(session, node);
  }

  /** Another server has the client now. Its listeners stay, with their calls, and are reached through that server. */
  handOver(session: Session, to: string): Handover | undefined {
    const { sessions, directory, relay, retries, nodes } = this.parts;
    const { id } = session;
    if (session.ended) return undefined;
    this.movedTo.set(id, to);
    const listeners = addressesOf(session);
    for (const listener of session.listeners.values()) {
      const record = listenerRecord(listener, session, directory.tools.keyOf(listener.tools), nodes.noticeMs);
      relay.left(listener);
      listener.peer = new RemotePeer(this.parts, to, { ...record, connected: false });
      // The new server's record may be there already.
      void directory.refresh(listener.conversationId);
    }
    session.listeners.clear();
    const handover = session.resumption?.handOver(Boolean(session.listenQueue?.messages), session.pieces);
    session.end("closed");
    session.connection?.close("replaced", MOVED);

    // If the new server dies before it writes, records under this server's name would stand for as long as it lives.
    const erase = async (): Promise<void> => {
      this.#leftovers.delete(id);
      if (!sessions.has(id) && !this.taking.has(id)) await this.erase(id, { node: nodes.id, listeners });
    };
    clearTimeout(this.#leftovers.get(id));
    const timer = setTimeout(() => retries.attempt(`erase ${id}`, erase), session.resumption?.windowMs);
    this.#leftovers.set(id, timer.unref());
    return handover;
  }

  /** A message for a client that has moved could now only arrive out of order, so the client is told of a gap. */
  missed({ session, frame }: Letters["frame"]): void {
    const node = this.movedTo.get(session);
    if (node && (frame.type === "Message" || frame.type === "Gap"))
      this.parts.post.tell(node, "frame", { session, frame: { type: "Gap" } });
  }

  /** Removes those of a session's records that `node` still holds. */
  async erase(id: string, { node, listeners }: Pick<SessionRecord, "node" | "listeners">): Promise<void> {
    const { store, directory } = this.parts;
    await Promise.all([
      store.delete(sessionKey(id), node),
      ...listeners.map(async ({ conversationId, id: listener }) => {
        await store.delete(presenceKey(conversationId, `listener/${listener}`), node);
        await directory.announce(conversationId);
      }),
    ]);
  }

  close(): void {
    for (const timer of this.#leftovers.values()) clearTimeout(timer);
    this.#leftovers.clear();
    this.movedTo.clear();
  }

  #isNotOurs({ id }: Session): boolean {
    return this.parts.closing.aborted || this.movedTo.has(id);
  }

  #markPartial(session: Session, large: LargeSession): Promise<void> {
    if (large.partial) return large.partial;
    const written = this.#write(session, true);
    large.partial = written;
    written.catch(() => {
      if (large.partial === written) large.partial = undefined;
    });
    return written;
  }

  async #write(session: Session, partial: boolean): Promise<void> {
    const { store, nodes } = this.parts;
    const key = sessionKey(session.id);
    if (session.ended) return store.delete(key, nodes.id);
    const { subject, can, features, resumption } = session;
    const hash = resumption && fingerprintOf(resumption.secret);
    const hashes = partial ? { secretHash: undefined, partialSecretHash: hash ?? "" } : { secretHash: hash };
    const record: SessionRecord = {
      node: nodes.id,
      subject,
      can,
      features,
      ...hashes,
      listeners: addressesOf(session),
    };
    await Promise.all([
      nodes.cover(resumption?.windowMs ?? 0),
      store.swap(key, { from: undefined, to: nodes.id, value: stored(record), ttlMs: PRESENCE_TTL_MS }),
    ]);
  }
}
