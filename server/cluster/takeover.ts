import { within } from "../../base/within.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame } from "../../protocol/frames.js";
import { fingerprintOf } from "../hook/fingerprint.js";
import { listenerKey } from "../hook/peer.js";
import type { Access } from "../transport/access.js";
import type { Handover } from "../transport/resumption.js";
import { Session } from "../transport/session.js";
import type { Sessions } from "../transport/sessions.js";
import type { Departure } from "./departure.js";
import type { Directory } from "./directory.js";
import type { ListenerAddress } from "./joined-listeners.js";
import { stored } from "./journal/records.js";
import type { Peering } from "./peering.js";
import { ANSWER_MS } from "./post.js";
import { PRESENCE_TTL_MS } from "./presence.js";
import type { Publisher } from "./publisher.js";
import type { Relay } from "./relay.js";
import { RemotePeer } from "./remote-peer.js";
import { MOVED, type SessionRecord, type SessionRecords, sessionKey } from "./session-records.js";

interface TakeoverParts extends Peering {
  sessions: Sessions;
  records: SessionRecords;
  directory: Directory;
  publisher: Publisher;
  relay: Relay;
  departure: Departure;
}

const REMOVED = "The listener was replaced or removed while its client was away.";

/** Lets a client resume on another server than the one that it left: one of a cluster, or the next after a restart. */
export class Takeover {
  constructor(private readonly parts: TakeoverParts) {}

  /** Before a welcome: brings here the session that the client asks to resume, or ends the one that it has given up. */
  async fetch({ resume, replaces }: ClientFrame<"Hello">, access: Access): Promise<void> {
    const { sessions, records } = this.parts;
    if (replaces && !sessions.has(replaces)) await this.#end(replaces, access.subject);
    if (!resume) return;
    const { clientId, secret } = resume;
    // One takeover at a time, since one for a socket that the client has given up may still be under way.
    const taking = Promise.allSettled([records.taking.get(clientId)]).then(() => this.#take(clientId, secret, access));
    records.taking.set(clientId, taking);
    const taken = await taking.finally(
      () => records.taking.get(clientId) === taking && records.taking.delete(clientId),
    );
    // Another server has taken the session meanwhile. A welcome would now make the client drop its ledger.
    if (taken && !sessions.has(clientId)) throw new ToolferryError("replaced", MOVED);
  }

  /** Another server says that it has taken a client of ours, and is given the client's messages. */
  async giveUp(id: string, to: string): Promise<Handover | undefined> {
    const { sessions, records, nodes, publisher, departure } = this.parts;
    await Promise.allSettled([records.taking.get(id)]);
    const session = sessions.get(id);
    if (!session) return departure.handoverOf(id);
    // The message may be so late that the client has come back here.
    if ((await records.read(id))?.node === nodes.id) return undefined;
    session.connection?.close("replaced", MOVED);
    // A follower that learns that the client is away holds further messages. Its answer arrives behind those it has sent.
    const told = Promise.allSettled([...session.listeners.values()].map((listener) => publisher.publish(listener)));
    await within(ANSWER_MS / 2, told);
    return records.handOver(session, to) ?? departure.handoverOf(id);
  }

  async #take(id: string, secret: string, access: Access): Promise<Session | undefined> {
    const { nodes, sessions, records, post } = this.parts;
    const record = await records.read(id);
    const secretHash = record?.secretHash ?? record?.partialSecretHash;
    if (!record || record.subject !== access.subject || secretHash !== fingerprintOf(secret)) return;
    const own = sessions.get(id);
    if (own && record.node === nodes.id) return own;
    // The client has been on another server, whose message has not arrived.
    if (own) records.handOver(own, record.node);
    // A server that has just died still has its lease, and waiting for its answers must not use up a short window.
    const patienceMs = (access.resumeWindowMs ?? sessions.resumeWindowMs) / 2;
    const timer = patienceMs < ANSWER_MS ? setTimeout(() => post.giveUpOn(record.node), patienceMs) : undefined;
    return this.#bring(id, record, secret, access).finally(() => clearTimeout(timer));
  }

  async #bring(id: string, found: SessionRecord, secret: string, access: Access): Promise<Session | undefined> {
    const { store, nodes, sessions, records, directory, closing } = this.parts;
    const [alive, { record, joined }] = await Promise.all([nodes.isAlive(found.node), records.complete(id, found)]);
    if (nodes.state(record.node) === "gone") return void (await records.erase(id, record));

    const conversations = [...new Set(record.listeners.map(({ conversationId }) => conversationId))];
    await Promise.all(conversations.map(async (each) => directory.follow(each) ?? directory.refresh(each)));
    const value = stored({ ...record, node: nodes.id });
    const swapped = await store.swap(sessionKey(id), {
      from: record.node,
      to: nodes.id,
      value,
      ttlMs: PRESENCE_TTL_MS,
    });
    if (swapped !== true) throw new ToolferryError("replaced", MOVED);
    const handover = record.node === nodes.id ? undefined : await this.#handoverFrom(record.node, id, alive);
    if (closing.aborted) return;

    records.movedTo.delete(id);
    // With the permissions that it had, so that the welcome closes the listeners that the new token does not cover.
    const session = new Session(sessions, { ...access, can: record.can }, record.features, id);
    if (!session.resumption) return;
    sessions.add(session);
    records.inherit(session, joined);
    session.resumption.restore(secret, handover, session.pieces);
    session.awaitResume();
    const adopted = record.listeners.map((address) => this.#adopt(session, address));
    // A listener that has left may have had the same key as one that is there.
    for (const address of record.listeners) {
      if (!session.listeners.has(listenerKey(address))) session.closed(address, "replaced", REMOVED);
    }
    // A write that fails is retried, and must not keep the client from its other conversations.
    await Promise.allSettled(adopted);
    return session;
  }

  /** The session's messages: from its server, or from the store if that server has closed. */
  async #handoverFrom(node: string, session: string, alive: boolean): Promise<Handover | undefined> {
    const { post, departure } = this.parts;
    if (!alive) post.tell(node, "handover", { session });
    const given = alive && ((await post.ask(node, "handover", { session })) as Handover | null | undefined);
    return given || departure.read(session, node).catch(() => undefined);
  }

  #adopt(session: Session, address: ListenerAddress): Promise<unknown> | undefined {
    const { hook, relay, nodes, publisher } = this.parts;
    const listener = hook.conversations.find(address.conversationId).listeners.find(({ id }) => id === address.id);
    const remote = listener?.peer;
    if (!listener || !(remote instanceof RemotePeer)) return undefined;
    listener.peer = session;
    session.listeners.set(listenerKey(listener), listener);
    for (const { frame } of remote.takeHeld()) relay.toClient(session, { session: session.id, frame }, nodes.id);
    return publisher.publish(listener);
  }

  async #end(id: string, subject: string): Promise<void> {
    const { nodes, post, records } = this.parts;
    const record = await records.read(id);
    if (record?.subject !== subject) return;
    if (record.node !== nodes.id && (await nodes.isAlive(record.node)))
      await post.ask(record.node, "end", { session: id });
    await records.erase(id, (await records.complete(id, record)).record);
  }
}
