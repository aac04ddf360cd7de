import { within } from "../../base/within.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame } from "../../protocol/frames.js";
import { fingerprintOf } from "../hook/fingerprint.js";
import { listenerKey } from "../hook/peer.js";
import type { Access } from "../transport/access.js";
import type { Handover } from "../transport/resumption.js";
import { Session } from "../transport/session.js";
import type { Sessions } from "../transport/sessions.js";
import type { Directory } from "./directory.js";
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
}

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
    const { sessions, records, nodes, publisher } = this.parts;
    await Promise.allSettled([records.taking.get(id)]);
    const session = sessions.get(id);
    // The message may be so late that the client has come back here.
    if (!session || (await records.read(id))?.node === nodes.id) return undefined;
    session.connection?.close("replaced", MOVED);
    // A follower that learns that the client is away holds further messages. Its answer arrives behind those it has sent.
    const told = Promise.allSettled([...session.listeners.values()].map((listener) => publisher.publish(listener)));
    await within(ANSWER_MS / 2, told);
    return records.handOver(session, to);
  }

  async #take(id: string, secret: string, access: Access): Promise<Session | undefined> {
    const { store, nodes, sessions, records, post, directory, closing } = this.parts;
    const record = await records.read(id);
    if (!record || record.subject !== access.subject || record.secretHash !== fingerprintOf(secret)) return;
    const own = sessions.get(id);
    if (own && record.node === nodes.id) return own;
    // The client has been on another server, whose message has not arrived.
    if (own) records.handOver(own, record.node);
    const alive = await nodes.isAlive(record.node);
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
    let handover: unknown;
    if (record.node !== nodes.id && alive) handover = await post.ask(record.node, "handover", { session: id });
    else if (record.node !== nodes.id) post.tell(record.node, "handover", { session: id });
    if (closing.aborted) return;

    records.movedTo.delete(id);
    // With the permissions that it had, so that the welcome closes the listeners that the new token does not cover.
    const session = new Session(sessions, { ...access, can: record.can }, record.features, id);
    if (!session.resumption) return;
    sessions.add(session);
    session.resumption.restore(secret, handover as Handover | undefined);
    session.awaitResume();
    await Promise.all(record.listeners.map((address) => this.#adopt(session, address)));
    return session;
  }

  #adopt(session: Session, address: SessionRecord["listeners"][number]): Promise<unknown> | undefined {
    const { hook, relay, nodes, publisher } = this.parts;
    const listener = hook.conversations.find(address.conversationId).listeners.find(({ id }) => id === address.id);
    const remote = listener?.peer;
    if (!listener || !(remote instanceof RemotePeer)) {
      return void session.closed(
        address,
        "replaced",
        "The listener was replaced or removed while its client was away.",
      );
    }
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
    await records.erase(id, record);
  }
}
