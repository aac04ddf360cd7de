import { boundedCache } from "../../base/bounded-cache.js";
import type { Feature } from "../../protocol/frames.js";
import { fingerprintOf } from "../hook/fingerprint.js";
import type { Permission } from "../hook/peer.js";
import type { RecordKey } from "../store/store.js";
import type { Handover } from "../transport/resumption.js";
import type { Session } from "../transport/session.js";
import type { Sessions } from "../transport/sessions.js";
import type { Directory } from "./directory.js";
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
  listeners: { conversationId: string; listenerId: number | undefined; id: string }[];
}

interface RecordParts extends Peering {
  sessions: Sessions;
  directory: Directory;
  relay: Relay;
}

export const MOVED = "The client resumed on another server";

export const sessionKey = (id: string): RecordKey => ({ table: "sessions", scope: id, key: "session" });

const addressesOf = (session: Session): SessionRecord["listeners"] =>
  [...session.listeners.values()].map(({ conversationId, listenerId, id }) => ({ conversationId, listenerId, id }));

/** Keeps this server's sessions in the store, and lets go of those that another server has taken. */
export class SessionRecords {
  /** The takeovers that this server is in the middle of, by session id. */
  readonly taking = new Map<string, Promise<Session | undefined>>();
  /** For each session that was handed over: the server that took it. */
  readonly movedTo = boundedCache<string, string>({ maxEntries: 100_000, maxAgeMs: 60_000 });
  /** For each session that was handed over: when to remove the records that its new server has not overwritten. */
  readonly #leftovers = new Map<string, NodeJS.Timeout>();

  constructor(private readonly parts: RecordParts) {}

  async read(id: string): Promise<SessionRecord | undefined> {
    return (await this.parts.store.get(sessionKey(id))) as SessionRecord | undefined;
  }

  /** Writes a session as it now is, or that it has ended. */
  save(session: Session): Promise<unknown> {
    const { store, nodes, retries, closing } = this.parts;
    const key = sessionKey(session.id);
    return retries.attempt(`session ${session.id}`, async () => {
      if (closing.aborted || this.movedTo.has(session.id)) return;
      if (session.ended) return store.delete(key, nodes.id);
      const { subject, can, features, resumption } = session;
      const listeners = addressesOf(session);
      const secretHash = resumption && fingerprintOf(resumption.secret);
      const record: SessionRecord = { node: nodes.id, subject, can, features, secretHash, listeners };
      await Promise.all([
        nodes.cover(resumption?.windowMs ?? 0),
        store.swap(key, { from: undefined, to: nodes.id, value: stored(record), ttlMs: PRESENCE_TTL_MS }),
      ]);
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
    const handover = session.resumption?.handOver();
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
}
