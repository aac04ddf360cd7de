import type { Value } from "../../protocol/value.js";
import { invitationFor } from "../devices/invitations.js";
import type { Listener } from "../hook/listener.js";
import type { Home } from "../hook/router.js";
import type { Entry } from "../store/store.js";
import type { Peering } from "./peering.js";
import { type ListenerRecord, notesIn, presenceKey, type SharedTools } from "./presence.js";
import { RemotePeer } from "./remote-peer.js";
import type { SharedSettings } from "./shared-settings.js";

export interface ViewParts extends Peering {
  tools: SharedTools;
  settings: SharedSettings;
  /** Another server has written the record of one of this server's listeners. */
  contested(listener: Listener): void;
  /** The conversation has notes, or had them, and has been read again. */
  noted(conversationId: string): void;
}

/** This server's copy of one conversation's presence. Listeners on other servers join its hook like any others. */
export class View {
  /** The other servers that follow the conversation. */
  followers: string[] = [];
  notes: ReadonlyMap<string, Value> | undefined;
  /** The first reading, until it has finished. */
  loading: Promise<void> | undefined;
  /** Whether a first reading has succeeded. */
  loaded = false;
  /** Whether anything has used the conversation since the last sweep. */
  used = true;
  /** This server no longer follows the conversation. */
  dropped = false;
  /** Counts this server's changes to the homes, which a listing from before them must not undo. */
  homesVersion = 0;
  /** Every server that the last reading named, dead or alive. */
  #nodes: string[] = [];
  #reading: Promise<void> | undefined;
  #next: Promise<void> | undefined;

  constructor(
    private readonly parts: ViewParts,
    readonly id: string,
  ) {}

  get listeners(): readonly Listener[] {
    return this.parts.hook.conversations.find(this.id).listeners;
  }

  involves(nodes: ReadonlySet<string>): boolean {
    return this.#nodes.some((node) => nodes.has(node));
  }

  /** Resolves after a reading that began after this call. Readings never overlap, so the last is the truth. */
  refresh(): Promise<void> {
    if (this.#reading) {
      const again = (): Promise<void> => {
        this.#next = undefined;
        return this.refresh();
      };
      this.#next ??= this.#reading.then(again, again);
      return this.#next;
    }
    this.#reading = this.#read().finally(() => {
      this.#reading = undefined;
    });
    return this.#reading;
  }

  async #read(): Promise<void> {
    const { store, nodes, hook, closing } = this.parts;
    const { homesVersion } = this;
    const remoteBefore = new Set(this.listeners.filter(({ peer }) => peer.remote));
    const takeSettings = this.parts.settings.beginReading(this.id);
    const entries = await store.list("presence", this.id);
    const named = (kind: string): Entry[] => entries.filter(({ key }) => key.startsWith(`${kind}/`));
    const found = named("listener").map(({ key, value, holder = "" }) => ({
      id: key.slice("listener/".length),
      node: holder,
      record: value as unknown as ListenerRecord,
    }));
    const followers = named("node").map(({ key }) => key.slice("node/".length));
    const involved = [...followers, ...found.map(({ node }) => node)];
    // If this server's own record is missing, the store may have lost everyone's.
    const doubtful = !followers.includes(nodes.id) || involved.some((node) => nodes.state(node) !== "alive");
    if (doubtful && store.bus) await nodes.refresh();
    const tools = await Promise.all(
      found.map(({ node, record }) => (node === nodes.id ? [] : this.parts.tools.load(record.tools))),
    );
    if (closing.aborted || this.dropped) return;
    takeSettings(entries);

    // After an outage, what is missing counts only once its server has written itself in again.
    const awaited = nodes.unsettled ? this.followers.filter((node) => !followers.includes(node)) : [];
    this.#nodes = [...new Set([...involved, ...awaited])];
    this.followers = [...followers, ...awaited].filter((node) => node !== nodes.id && nodes.state(node) === "alive");
    for (const node of followers) if (nodes.state(node) === "gone") this.#remove(`node/${node}`);
    const homes = entries.find(({ key }) => key === "homes")?.value as [string, Home][] | undefined;
    if (homesVersion === this.homesVersion && (homes || !nodes.unsettled)) hook.router.restore(this.id, homes);
    const before = this.notes;
    this.notes = notesIn(entries);
    if (before || this.notes) this.parts.noted(this.id);
    const oldestFirst = found
      .map((each, i) => ({ ...each, tools: tools[i] }))
      .sort((a, b) => a.record.joinedAt - b.record.joinedAt);
    for (const each of oldestFirst) if (each.tools) this.#apply(each.id, each.node, each.record, each.tools);
    for (const listener of remoteBefore) {
      const { peer } = listener;
      if (!(peer instanceof RemotePeer) || awaited.includes(peer.node)) continue;
      if (!found.some(({ id }) => id === listener.id))
        hook.registry.leave(listener, peer.connected ? "disconnected" : "expired");
    }
  }

  #apply(id: string, node: string, record: ListenerRecord, tools: unknown[]): void {
    const { nodes, hook, contested } = this.parts;
    const known = this.listeners.find((listener) => listener.id === id);
    const peer = known?.peer;
    // The listener is this server's own. If the record is another server's, writing it again finds out who has the client.
    if (peer && !(peer instanceof RemotePeer)) return void (node !== nodes.id && contested(known));
    // The record is still under this server's name after a handover, which the new server has yet to publish.
    if (node === nodes.id && peer) return;
    // The server that has the client closes a dismissed listener. No call may be sent to it meanwhile.
    if ((record.admission ?? "token") !== "token" && !invitationFor(this.notes, record.subject, record.name)) {
      return known && hook.registry.leave(known, "forbidden");
    }
    const state = node === nodes.id ? "gone" : nodes.stateFor(node, record.windowMs);
    const replaced =
      !known && record.name !== undefined && this.listeners.some((other) => isLaterNamesake(other, id, record));
    if (state === "gone" || (state === "away" && (replaced || !record.resumable))) {
      if (known) hook.registry.leave(known, record.resumable ? "expired" : "disconnected");
      return this.#remove(`listener/${id}`, node);
    }
    if (replaced) return;
    try {
      if (known && peer) {
        const changed = peer.record.tools !== record.tools;
        peer.update(known, node, record, state === "alive");
        hook.registry.setInfo(known, record.info);
        hook.registry.setGrants(known, record.grants);
        if (changed) hook.registry.setTools(known, tools);
      } else {
        const remote = new RemotePeer(this.parts, node, record);
        remote.connected = record.connected && state === "alive";
        hook.registry.join(this.id, remote, { ...record, tools, known: { ...record, id } });
      }
    } catch (error) {
      // This happens only where two servers differ in their limits.
      hook.log.warn({ conversationId: this.id, reason: String(error) }, "another server's listener was refused");
    }
  }

  /** Removes a stale record. A failure is ignored, since every follower tries the same. */
  #remove(key: string, holder?: string): void {
    this.parts.store.delete(presenceKey(this.id, key), holder).catch(() => {});
  }
}

function isLaterNamesake(other: Listener, id: string, record: ListenerRecord): boolean {
  if (other.name !== record.name || other.peer.subject !== record.subject) return false;
  return other.joinedAt > record.joinedAt || (other.joinedAt === record.joinedAt && other.id > id);
}
