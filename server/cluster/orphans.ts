import { sizeOf } from "../../base/values.js";
import type { Listener } from "../hook/listener.js";
import type { Entry, RecordKey } from "../store/store.js";
import type { Session } from "../transport/session.js";
import type { Cluster } from "./cluster.js";
import { nodeOf, type OpenRecord, replyKey, stored } from "./journal/records.js";
import type { CallFrame } from "./post.js";

/** A ticket that a client holds and no call here accounts for, with the client's last word on it. */
export interface Stray {
  session: Session;
  listener: Listener;
  ticket: string;
  frame?: CallFrame | undefined;
}

/**
 * Asks the journal about tickets that this server does not know. One that is not there is cancelled. One that a live
 * server waits for is routed to it. The rest are orphans: they run on, and their results are stored for whoever
 * dispatches their turn again.
 */
export class Orphans {
  readonly #queue = new Map<string, Stray & { bytes: number }>();
  #queuedBytes = 0;
  #working = false;
  /** An orphan that nobody takes up is still held to its timeout. */
  readonly #deadlines = new Map<string, NodeJS.Timeout>();

  constructor(private readonly cluster: Cluster) {}

  review(stray: Stray): void {
    const key = keyOf(stray);
    const bytes = sizeOf(stray.frame) + 200;
    // The client keeps what is not acknowledged, and gives it again to whoever asks.
    if (this.#queuedBytes + bytes > this.cluster.limits.maxEarlyReplyBytes && this.#queue.size > 0) return;
    if (this.#queue.get(key)?.frame?.type === "ReplyToTool" || (this.#queue.has(key) && !stray.frame)) return;
    this.#queuedBytes += bytes - (this.#queue.get(key)?.bytes ?? 0);
    this.#queue.set(key, { ...stray, bytes });
    if (this.#working) return;
    this.#working = true;
    // After this message, whose other frames will want the same listing.
    queueMicrotask(() => void this.cluster.chores.attempt("orphans", () => this.#work()));
  }

  close(): void {
    for (const timer of this.#deadlines.values()) clearTimeout(timer);
    this.#deadlines.clear();
    this.#queue.clear();
  }

  async #work(): Promise<void> {
    while (this.#queue.size > 0 && !this.cluster.closing) {
      const strays = [...this.#queue];
      const conversations = new Set(strays.map(([, { listener }]) => listener.conversation.id));
      const lists = await Promise.all([...conversations].map((id) => this.cluster.store.list("open", id)));
      if (this.cluster.store.bus) await this.cluster.nodes.refresh();
      const journal = indexByTicket(lists.flat());
      await Promise.all(
        strays.map(async ([key, stray]) => {
          await this.#decide(stray, journal.get(key));
          if (this.#queue.get(key) === stray && this.#queue.delete(key)) this.#queuedBytes -= stray.bytes;
        }),
      );
    }
    this.#working = false;
  }

  async #decide(stray: Stray, found: Journaled | undefined): Promise<void> {
    const { nodes, store, relay, hub } = this.cluster;
    const { session, listener, ticket, frame } = stray;
    const waiting = found && nodes.state(found.node) === "alive" ? found.node : undefined;
    clearTimeout(this.#deadlines.get(keyOf(stray)));
    this.#deadlines.delete(keyOf(stray));
    // Without a turn nobody can take the call up, so nobody else would remove its record.
    if (found && !waiting && !found.record.turn) await store.delete(found.key, found.holder);
    if (frame?.type === "ReplyToTool") {
      // Stored even when a server waits for it: that one may be dying, or only now taking the call up.
      const { output, content, isError, error } = frame;
      if (found?.record.turn)
        await store.set(replyKey(listener.conversation.id, ticket), stored({ output, content, isError, error }));
      // And sent even to one that seems dead, which may wake.
      if (found && (waiting || store.bus)) relay.toDispatchers([found.node], session, listener, frame);
      if (!waiting || found?.record.turn) relay.acknowledged({ session: session.id, ticket }, nodes.id);
    } else if (!this.#isUnclaimed(stray)) {
      if (frame && waiting) relay.toDispatchers([waiting], session, listener, frame);
    } else if (relay.routes.cancelledBy(listener, ticket)) {
      // The word came while the client was away, and the record has yet to go.
      listener.cancel(ticket, "cancelled");
    } else if (waiting && waiting !== nodes.id) {
      relay.routes.add(listener, ticket, waiting);
      if (frame) relay.toDispatchers([waiting], session, listener, frame);
    } else if (found?.record.turn) {
      const ms = frame ? Math.max(found.timeoutMs, hub.forwarder.timeouts.approvalTimeoutMs) : found.timeoutMs;
      const expire = (): void => {
        this.#deadlines.delete(keyOf(stray));
        if (this.#isUnclaimed(stray)) listener.cancel(ticket, "timeout");
      };
      this.#deadlines.set(keyOf(stray), setTimeout(expire, ms).unref());
    } else {
      if (found && store.bus) relay.routes.cancel(listener, ticket, found.node);
      listener.cancel(ticket, "cancelled");
    }
  }

  /** Whether its client is still ours, and no server has taken it up. */
  #isUnclaimed({ session, listener, ticket }: Stray): boolean {
    const { closing, relay } = this.cluster;
    return !closing && !listener.left && listener.link === session && !relay.accountsFor(listener, ticket);
  }
}

interface Journaled {
  key: RecordKey;
  holder: string | undefined;
  node: string;
  record: OpenRecord;
  timeoutMs: number;
}

/** With the listener in the key, only the one that was asked can answer. */
const keyOf = ({ listener, ticket }: { listener: { id: string }; ticket: string }): string =>
  `${listener.id} ${ticket}`;

function indexByTicket(entries: Entry[]): Map<string, Journaled> {
  const index = new Map<string, Journaled>();
  for (const { scope, key, value, holder } of entries) {
    const record = value as unknown as OpenRecord;
    const held = { key: { table: "open", scope, key } as const, holder, node: nodeOf(holder), record };
    for (const { tickets, timeoutMs } of Object.values(record.steps)) {
      for (const { listener, ticket } of tickets)
        index.set(keyOf({ listener: { id: listener }, ticket }), { ...held, timeoutMs });
    }
  }
  return index;
}
