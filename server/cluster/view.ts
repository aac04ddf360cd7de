import type { Listener } from "../hook/listener.js";
import type { Home } from "../hook/router.js";
import type { Entry } from "../store/store.js";
import type { Cluster } from "./cluster.js";
import { type ListenerRecord, presenceKey } from "./presence.js";
import { RemoteLink } from "./remote-link.js";

/** This server's copy of one conversation's presence. Listeners on other servers join its hook like any others. */
export class View {
  /** The other servers that follow the conversation. */
  followers: string[] = [];
  /** Until it has been read once. */
  loading: Promise<void> | undefined;
  /** Since the last sweep. */
  used = true;
  /** Counts this server's changes to the homes, which a listing from before them must not undo. */
  homesVersion = 0;
  /** Every server that the last reading named, dead or alive. */
  #nodes: string[] = [];
  #reading: Promise<void> | undefined;
  #next: Promise<void> | undefined;

  constructor(
    private readonly cluster: Cluster,
    readonly id: string,
  ) {}

  get listeners(): readonly Listener[] {
    return this.cluster.hub.roster.find(this.id).listeners;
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
    const { store, nodes, hub, directory } = this.cluster;
    const { homesVersion } = this;
    const remoteBefore = new Set(this.listeners.filter(({ link }) => link.remote));
    const entries = await store.list("presence", this.id);
    const named = (kind: string): Entry[] => entries.filter(({ key }) => key.startsWith(`${kind}/`));
    const found = named("listener").map(({ key, value, holder = "" }) => ({
      id: key.slice("listener/".length),
      node: holder,
      record: value as unknown as ListenerRecord,
    }));
    const followers = named("node").map(({ key }) => key.slice("node/".length));
    const involved = [...followers, ...found.map(({ node }) => node)];
    // Without our own record, the store may have lost everyone's.
    const doubtful = !followers.includes(nodes.id) || involved.some((node) => nodes.state(node) !== "alive");
    if (doubtful && store.bus) await nodes.refresh();
    const tools = await Promise.all(
      found.map(({ node, record }) => (node === nodes.id ? [] : directory.tools.load(record.tools))),
    );
    if (this.cluster.closing || !directory.has(this)) return;

    // After an outage, what is missing counts only once its server has written itself in again.
    const awaited = nodes.unsettled ? this.followers.filter((node) => !followers.includes(node)) : [];
    this.#nodes = [...new Set([...involved, ...awaited])];
    this.followers = [...followers, ...awaited].filter((node) => node !== nodes.id && nodes.state(node) === "alive");
    for (const node of followers) if (nodes.state(node) === "gone") this.#remove(`node/${node}`);
    const homes = entries.find(({ key }) => key === "homes")?.value as [string, Home][] | undefined;
    if (homesVersion === this.homesVersion && (homes || !nodes.unsettled)) hub.router.restore(this.id, homes);
    const oldestFirst = found
      .map((each, i) => ({ ...each, tools: tools[i] }))
      .sort((a, b) => a.record.joinedAt - b.record.joinedAt);
    for (const each of oldestFirst) if (each.tools) this.#apply(each.id, each.node, each.record, each.tools);
    for (const listener of remoteBefore) {
      const { link } = listener;
      if (!(link instanceof RemoteLink) || awaited.includes(link.node)) continue;
      if (!found.some(({ id }) => id === listener.id))
        hub.roster.leave(listener, link.connected ? "disconnected" : "expired");
    }
  }

  #apply(id: string, node: string, record: ListenerRecord, tools: unknown[]): void {
    const { nodes, hub, directory } = this.cluster;
    const known = this.listeners.find((listener) => listener.id === id);
    const link = known?.link;
    // One of our own. If the record is another server's, writing it again finds out who has the client.
    if (link && !(link instanceof RemoteLink)) return void (node !== nodes.id && directory.publish(known));
    // Still under our name: a handover that the taker has yet to publish.
    if (node === nodes.id && link) return;
    const state = node === nodes.id ? "gone" : nodes.stateFor(node, record.windowMs);
    const replaced =
      !known && record.name !== undefined && this.listeners.some((other) => isLaterNamesake(other, id, record));
    if (state === "gone" || (state === "away" && (replaced || !record.resumable))) {
      if (known) hub.roster.leave(known, record.resumable ? "expired" : "disconnected");
      return this.#remove(`listener/${id}`, node);
    }
    if (replaced) return;
    try {
      if (known && link) {
        const changed = link.record.tools !== record.tools;
        link.update(known, node, record, state === "alive");
        if (changed) hub.roster.setTools(known, tools);
      } else {
        const remote = new RemoteLink(this.cluster, node, record);
        remote.connected = record.connected && state === "alive";
        hub.roster.join(this.id, remote, { ...record, tools, known: { ...record, id } });
      }
    } catch (error) {
      // Only where two servers differ in their limits.
      hub.log.warn({ conversationId: this.id, reason: String(error) }, "another server's listener was refused");
    }
  }

  /** Tidying, which any other follower may do as well. */
  #remove(key: string, holder?: string): void {
    this.cluster.store.delete(presenceKey(this.id, key), holder).catch(() => {});
  }
}

function isLaterNamesake(other: Listener, id: string, record: ListenerRecord): boolean {
  if (other.name !== record.name || other.link.subject !== record.subject) return false;
  return other.joinedAt > record.joinedAt || (other.joinedAt === record.joinedAt && other.id > id);
}
