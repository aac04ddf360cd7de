import type { Listener } from "../hook/listener.js";
import type { Timeouts } from "../pipeline/timeouts.js";
import type { Entry, RecordKey } from "../store/store.js";
import type { CallFrame } from "../transport/other-servers.js";
import { Session } from "../transport/session.js";
import { nodeOf, type OpenRecord, replyKey, stored } from "./journal/records.js";
import { queuedSize } from "./overflow.js";
import type { Peering } from "./peering.js";
import type { Relay } from "./relay.js";

interface OrphanParts extends Peering {
  relay: Relay;
  timeouts: Timeouts;
}

/** A ticket that a client holds and no call here accounts for, with the client's latest frame about it. */
export interface Stray {
  session: Session;
  listener: Listener;
  ticket: string;
  frame?: CallFrame | undefined;
}

/**
 * Asks the journal about tickets that this server does not know. A ticket that is not there is cancelled, and one that
 * a live server waits for is routed to that server. The rest are orphans: they run on, and their results are stored for whoever
 * dispatches their turn again.
 */
export class Orphans {
  readonly #queue = new Map<string, Stray & { bytes: number }>();
  #queuedBytes = 0;
  #due = false;
  #working = false;
  /** An orphan that nobody takes up is still held to its timeout. */
  readonly #deadlines = new Map<string, NodeJS.Timeout>();

  constructor(private readonly parts: OrphanParts) {}

  /** Reviews the tickets for which only dead servers were waiting. */
  reviewRoutesOfDead(): void {
    const { nodes, relay } = this.parts;
    const isDead = (node: string): boolean => nodes.state(node) !== "alive";
    for (const [listener, ticket, route] of relay.routes) {
      if (![...route.nodes].every(isDead) || !(listener.peer instanceof Session)) continue;
      relay.routes.delete(listener, ticket);
      this.review({ session: listener.peer, listener, ticket, frame: route.reply });
    }
    relay.shown.finishThoseOf(isDead);
  }

  review(stray: Stray): void {
    const key = keyOf(stray);
    const bytes = queuedSize(stray.frame);
    // The client keeps what is not acknowledged, and gives it again to whoever asks.
    if (this.#queuedBytes + bytes > this.parts.hook.limits.maxEarlyReplyBytes && this.#queue.size > 0) return;
    if (this.#queue.get(key)?.frame?.type === "ReplyToTool" || (this.#queue.has(key) && !stray.frame)) return;
    this.#queuedBytes += bytes - (this.#queue.get(key)?.bytes ?? 0);
    this.#queue.set(key, { ...stray, bytes });
    if (this.#working || this.#due) return;
    this.#due = true;
    // The other frames of this message are read first, so that one listing of the store serves them all.
    queueMicrotask(() => {
      this.#due = false;
      if (!this.#working) void this.parts.retries.attempt("orphans", () => this.#work());
    });
  }

  close(): void {
    for (const timer of this.#deadlines.values()) clearTimeout(timer);
    this.#deadlines.clear();
    this.#queue.clear();
  }

  async #work(): Promise<void> {
    this.#working = true;
    try {
      while (this.#queue.size > 0 && !this.parts.closing.aborted) await this.#reviewQueued();
    } finally {
      this.#working = false;
    }
  }

  async #reviewQueued(): Promise<void> {
    const strays = [...this.#queue];
    const conversations = new Set(strays.map(([, { listener }]) => listener.conversationId));
    const lists = await Promise.all([...conversations].map((id) => this.parts.store.list("open", id)));
    if (this.parts.store.bus) await this.parts.nodes.refresh();
    const journal = indexByTicket(lists.flat());
    await Promise.all(
      strays.map(async ([key, stray]) => {
        await this.#decide(stray, journal.get(key));
        if (this.#queue.get(key) === stray && this.#queue.delete(key)) this.#queuedBytes -= stray.bytes;
      }),
    );
  }

  async #decide(stray: Stray, found: Journaled | undefined): Promise<void> {
    const { nodes, store, relay, timeouts } = this.parts;
    const { session, listener, ticket, frame } = stray;
    const waiting = found && nodes.state(found.node) === "alive" ? found.node : undefined;
    clearTimeout(this.#deadlines.get(keyOf(stray)));
    this.#deadlines.delete(keyOf(stray));
    // Without a turn nobody can take the call up, so nobody else would remove its record.
    if (found && !waiting && !found.record.turn) await store.delete(found.key, found.holder);
    if (frame?.type === "ReplyToTool") {
      // The reply is stored even when a server waits for it: that server may be dying, or only now taking the call up.
      const { output, content, isError, error } = frame;
      if (found?.record.turn)
        await store.set(replyKey(listener.conversationId, ticket), stored({ output, content, isError, error }));
      // It is also sent to a server that seems dead, which may wake.
      if (found && (waiting || store.bus)) relay.toDispatchers([found.node], session, listener, frame);
      if (!waiting || found?.record.turn) relay.acknowledged({ session: session.id, ticket }, nodes.id);
    } else if (!this.#isUnclaimed(stray)) {
      if (frame && waiting) relay.toDispatchers([waiting], session, listener, frame);
    } else if (relay.routes.cancelledBy(listener, ticket)) {
      // The cancellation came while the client was away, and the record has yet to go.
      listener.cancel(ticket, "cancelled");
    } else if (waiting && waiting !== nodes.id) {
      relay.routes.add(listener, ticket, waiting);
      if (frame) relay.toDispatchers([waiting], session, listener, frame);
    } else if (found?.record.turn) {
      const ms = frame ? Math.max(found.timeoutMs, timeouts.approvalTimeoutMs) : found.timeoutMs;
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
    const { closing, relay } = this.parts;
    return !closing.aborted && !listener.left && listener.peer === session && !relay.accountsFor(listener, ticket);
  }
}

interface Journaled {
  key: RecordKey;
  holder: string | undefined;
  node: string;
  record: OpenRecord;
  timeoutMs: number;
}

/** With the listener in the key, only the listener that was asked can answer. */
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
