import { nanoid } from "nanoid";
import { LONG_TTL_MS, type RecordKey, type Store } from "../store.js";

/** `away` is dead, but so recently that its clients may still resume elsewhere. */
export type NodeState = "alive" | "away" | "gone";

export interface NodesOwner {
  /** Some node's state has changed. */
  changed(): void;
  /** This node's lease had lapsed, so others may have removed its records. */
  lapsed(): void;
}

/** Shorter, and a garbage collection would pass for death. Longer, and calls would wait on a dead node. */
const LEASE_MS = { least: 1000, most: 10_000 };

const keyOf = (kind: "alive" | "known", node: string): RecordKey => ({
  table: "nodes",
  scope: "all",
  key: `${kind}/${node}`,
});

/**
 * Which servers on this store are alive. Each renews two records that expire by the store's clock: `alive` after its
 * lease, and `known` a resume window later. Taking a live node for dead is safe, since clients go by tickets.
 */
export class Nodes {
  readonly id = nanoid(12);
  #states = new Map<string, NodeState>();
  readonly #leaseMs: number;
  #timer: NodeJS.Timeout | undefined;
  #renewedAt = performance.now();
  /** After an outage of the store every lease has lapsed, so nobody is judged before they could renew. */
  #graceUntil = 0;
  #closed = false;

  constructor(
    private readonly store: Store,
    heartbeatMs: number,
    private readonly windowMs: number,
    private readonly owner: NodesOwner,
  ) {
    this.#leaseMs = Math.min(Math.max(2 * heartbeatMs, LEASE_MS.least), LEASE_MS.most);
  }

  get others(): string[] {
    return [...this.#states].flatMap(([node, state]) => (state === "alive" && node !== this.id ? node : []));
  }

  state(node: string): NodeState {
    return node === this.id ? "alive" : (this.#states.get(node) ?? "gone");
  }

  /** Looks again before saying no, since the node may have started a moment ago. */
  async isAlive(node: string): Promise<boolean> {
    if (this.state(node) !== "alive" && this.store.bus) await this.refresh();
    return this.state(node) === "alive";
  }

  async start(): Promise<void> {
    if (this.store.bus) await this.#renew();
    else await this.#succeed();
    await this.refresh();
    this.#schedule();
  }

  async refresh(): Promise<void> {
    const entries = await this.store.list("nodes", "all");
    const states = new Map<string, NodeState>();
    for (const { key } of entries) {
      const [kind, node = ""] = key.split("/");
      if (kind === "alive" || !states.has(node)) states.set(node, kind === "alive" ? "alive" : "away");
    }
    const now = performance.now();
    if (this.store.bus && now - this.#renewedAt > this.#leaseMs * 0.75) this.#graceUntil = now + this.#leaseMs;
    if (now < this.#graceUntil) for (const node of this.others) states.set(node, "alive");
    const before = this.#states;
    this.#states = states;
    if (before.size !== states.size || [...states].some(([node, state]) => before.get(node) !== state))
      this.owner.changed();
  }

  /** Starts this node's resume window now, without waiting for its lease to run out. */
  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    if (!this.store.bus) return;
    await Promise.all([this.store.delete(keyOf("alive", this.id)), this.#linger(this.id)]);
  }

  /** Alone on a store, a server knows that those before it are dead, and that their clients' window starts now. */
  async #succeed(): Promise<void> {
    const before = await this.store.list("nodes", "all");
    const others = before.map(({ key }) => key.split("/")[1] ?? "").filter((node) => node !== this.id);
    await Promise.all([...others.map((node) => this.#linger(node)), this.#renew()]);
  }

  #linger(node: string): Promise<void> {
    const key = keyOf("known", node);
    return this.windowMs > 0 ? this.store.set(key, true, this.windowMs) : this.store.delete(key);
  }

  async #renew(): Promise<void> {
    const { store, id } = this;
    if (!store.bus) return store.set(keyOf("known", id), true, LONG_TTL_MS);
    await Promise.all([
      store.set(keyOf("alive", id), true, this.#leaseMs),
      store.set(keyOf("known", id), true, this.#leaseMs + this.windowMs),
    ]);
  }

  #schedule(): void {
    if (this.#closed) return;
    const watching = this.store.bus || this.#states.size > 1;
    const delay = watching ? Math.min(this.#leaseMs / 4, this.store.bus ? 1000 : 100) : 24 * 3_600_000;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#beat(), delay).unref();
  }

  async #beat(): Promise<void> {
    try {
      const { store } = this;
      const idle = !store.bus && this.#states.size > 1;
      const [held] = await Promise.all([store.get(keyOf("alive", this.id)), idle || this.#renew(), this.refresh()]);
      this.#renewedAt = performance.now();
      if (store.bus && !held) this.owner.lapsed();
    } catch {
      // The store is down. Calls say so as they fail, and the next beat tries again.
    }
    this.#schedule();
  }
}
