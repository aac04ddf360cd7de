import { boundedCache } from "../../base/bounded-cache.js";
import type { Queued } from "../../base/wire/frame-queue.js";
import type { Outbox } from "../../base/wire/outbox.js";
import type { Listener } from "../hook/listener.js";
import type { CallFrame } from "../transport/other-servers.js";

/** A ticket of a client of ours that other servers wait on. */
export interface Route {
  /** More than one only when a server was taken for dead, and woke after another had taken its call up. */
  readonly nodes: Set<string>;
  /** False while only the journal says that they wait. A server that is still taking the call up would drop its reply. */
  asked: boolean;
  /** The forward, which a cancellation would overtake while it is still queued. */
  sent?: { outbox: Outbox; queued: Queued } | undefined;
  /** Kept until it is acknowledged, to be stored if its server dies first. */
  reply?: CallFrame | undefined;
}

/** Which server each of our clients' tickets belongs to. */
export class Routes {
  readonly #open = new Map<Listener, Map<string, Route>>();
  /** The server that cancelled each ticket, so that a late reply still reaches it. */
  readonly #cancelled = boundedCache<string, string>({ maxEntries: 100_000, maxAgeMs: 3_600_000 });

  get(listener: Listener, ticket: string): Route | undefined {
    return this.#open.get(listener)?.get(ticket);
  }

  add(listener: Listener, ticket: string, node: string): Route {
    const routes = this.#open.get(listener) ?? new Map<string, Route>();
    const route = routes.get(ticket) ?? { nodes: new Set<string>(), asked: false };
    route.nodes.add(node);
    this.#open.set(listener, routes.set(ticket, route));
    return route;
  }

  delete(listener: Listener, ticket: string): void {
    const routes = this.#open.get(listener);
    if (routes?.delete(ticket) && routes.size === 0) this.#open.delete(listener);
  }

  /** For a listener that has left, or moved to another server. */
  drop(listener: Listener): void {
    this.#open.delete(listener);
  }

  cancel(listener: Listener, ticket: string, node: string): void {
    this.delete(listener, ticket);
    this.#cancelled.set(`${listener.id} ${ticket}`, node);
  }

  cancelledBy(listener: Listener, ticket: string): string | undefined {
    return this.#cancelled.get(`${listener.id} ${ticket}`);
  }

  *[Symbol.iterator](): Iterator<[Listener, string, Route]> {
    for (const [listener, routes] of this.#open) for (const [ticket, route] of routes) yield [listener, ticket, route];
  }

  clear(): void {
    this.#open.clear();
    this.#cancelled.clear();
  }
}
