import { nanoid } from "nanoid";
import { LONG_TTL_MS, type RecordKey, type Store } from "../store/store.js";
import type { StoreRetries } from "./store-retries.js";

/** `away` is dead, but so recently that its clients may still resume elsewhere. */
export type NodeState = "alive" | "away" | "gone";

/** With a shorter lease a garbage collection would pass for death. With a longer one, calls would wait on a dead node. */
const LEASE_MS = { least: 1000, most: 10_000 };

const keyOf = (kind: "alive" | "known", node: string): RecordKey => ({
  table: "nodes",
  scope: "all",
  key: `${kind}/${node}`,
});

/**
 * Which servers on this store are alive. Each renews two records that expire by the store's clock: `alive` after its
 * lease, and `known` when its clients can no longer resume. Taking a live node for dead is safe, since clients go by tickets.
 */
export class Nodes {
  readonly id = nanoid(12);
  #states = new Map<string, NodeState>();
  readonly #leaseMs: number;
  /** Where no socket closes, a dead node's clients notice only after three heartbeats: this long after its lease. */
  readonly noticeMs: number;
  /** When each node was first seen to be away, and the windows whose end somebody waits for. */
  readonly #away = new Map<string, { since: number; windows: Set<number> }>();
  #timer: NodeJS.Timeout | undefined;
  #renewedAt = performance.now();
  /** After an outage of the store every lease has lapsed, so nobody is judged before they could renew. */
  #graceUntil = 0;
  /** The longest window that has reached the store. */
  #coveredMs = 0;
  #rechecking = false;
  #checking: Promise<void> | undefined;
  #closed = false;
  readonly #onChange: ((nodes: ReadonlySet<string>) => void)[] = [];
  readonly #onLapse: (() => void)[] = [];

  constructor(
    private readonly store: Store,
    private readonly retries: StoreRetries,
    heartbeatMs: number,
    /** The longest resume window that any client of this node has had. */
    private windowMs: number,
  ) {
    this.#leaseMs = Math.min(Math.max(2 * heartbeatMs, LEASE_MS.least), LEASE_MS.most);
    this.noticeMs = store.bus ? Math.max(0, 3 * heartbeatMs - this.#leaseMs) : 0;
  }

  /** Calls `handler` with the nodes whose states have changed, and with none after a `recheck`. */
  onChange(handler: (nodes: ReadonlySet<string>) => void): void {
    this.#onChange.push(handler);
  }

  /** Calls `handler` when this node's lease had lapsed, so that others may have removed its records. */
  onLapse(handler: () => void): void {
    this.#onLapse.push(handler);
  }

  /** A node that is not known to be alive has been heard from. It may be new, have woken, or have died since. */
  recheck(): void {
    if (this.#rechecking) return;
    this.#rechecking = true;
    void this.retries.attempt("nodes", async () => {
      await this.refresh().finally(() => (this.#rechecking = false));
      for (const handler of this.#onChange) handler(new Set());
    });
  }

  /** True for the length of one lease after an outage, while the others may still be writing again what the store has lost. */
  get unsettled(): boolean {
    return this.#graceUntil > 0;
  }

  get others(): string[] {
    return [...this.#states].flatMap(([node, state]) => (state === "alive" && node !== this.id ? node : []));
  }

  state(node: string): NodeState {
    return node === this.id ? "alive" : (this.#states.get(node) ?? "gone");
  }

  /** A node's state for a client that may resume for `windowMs` after the node's death. `onChange` fires when that window ends. */
  stateFor(node: string, windowMs: number | undefined): NodeState {
    const away = this.#away.get(node);
    if (!away || windowMs === undefined) return this.state(node);
    if (performance.now() - away.since >= windowMs) return "gone";
    away.windows.add(windowMs);
    return "away";
  }

  /** Keeps this node known for as long as a client with this window may resume. */
  cover(windowMs: number): Promise<void> | undefined {
    if (windowMs <= this.#coveredMs) return undefined;
    this.windowMs = Math.max(this.windowMs, windowMs);
    return this.#renewKnown();
  }

  /** Looks again before saying no, since the node may have started a moment ago. */
  async isAlive(node: string): Promise<boolean> {
    if (this.state(node) !== "alive" && this.store.bus) await this.refresh();
    return this.state(node) === "alive";
  }

  /** Rejects if the store refuses writes. Callers that overlap share one write. */
  checkWritable(): Promise<void> {
    this.#checking ??= this.#renewKnown().finally(() => (this.#checking = undefined));
    return this.#checking;
  }

  async start(): Promise<void> {
    if (this.store.bus) await this.#renew();
    else await this.#succeed();
    this.#renewedAt = performance.now();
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
    if (this.store.bus) this.#doubt(states.get(this.id) === "alive");
    const before = this.#states;
    const settled = this.unsettled && performance.now() >= this.#graceUntil;
    if (settled) this.#graceUntil = 0;
    if (this.unsettled) for (const node of this.others) states.set(node, "alive");
    this.#states = states;
    const all = [...before.keys(), ...states.keys()].filter((node) => node !== this.id);
    const changed = new Set(all.filter((node) => settled || before.get(node) !== states.get(node)));
    for (const node of this.#away.keys()) if (states.get(node) !== "away") this.#away.delete(node);
    for (const [node, state] of states) {
      if (state !== "away" || node === this.id) continue;
      const away = this.#away.get(node) ?? { since: performance.now(), windows: new Set<number>() };
      this.#away.set(node, away);
      const awayMs = performance.now() - away.since;
      for (const ms of away.windows) if (awayMs >= ms && away.windows.delete(ms)) changed.add(node);
    }
    if (changed.size > 0) for (const handler of this.#onChange) handler(changed);
  }

  /** Starts this node's resume window now, without waiting for its lease to run out. */
  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    if (!this.store.bus) return;
    await Promise.all([this.store.delete(keyOf("alive", this.id)), this.#linger(this.id, this.windowMs)]);
  }

  /** On a store without a bus a server is alone. It knows that those before it are dead, and that their clients' window starts now. */
  async #succeed(): Promise<void> {
    const before = await this.store.list("nodes", "all");
    const others = before.filter(({ key }) => key !== keyOf("known", this.id).key);
    const lingering = others.map(({ key, value }) =>
      this.#linger(key.split("/")[1] ?? "", typeof value === "number" ? value : this.windowMs),
    );
    await Promise.all([...lingering, this.#renew()]);
  }

  #linger(node: string, windowMs: number): Promise<void> {
    const key = keyOf("known", node);
    return windowMs > 0 ? this.store.set(key, windowMs, windowMs) : this.store.delete(key);
  }

  async #renew(): Promise<void> {
    const { store, id } = this;
    await Promise.all([store.bus && store.set(keyOf("alive", id), true, this.#leaseMs), this.#renewKnown()]);
  }

  async #renewKnown(): Promise<void> {
    const { store, id, windowMs } = this;
    const ttlMs = this.#leaseMs + (windowMs > 0 ? this.noticeMs + windowMs : 0);
    await store.set(keyOf("known", id), windowMs, store.bus ? ttlMs : LONG_TTL_MS);
    this.#coveredMs = Math.max(this.#coveredMs, windowMs);
  }

  /** If this node's lease was lost or renewed late, the store may have been down, so the others get time to renew. */
  #doubt(held: boolean): void {
    const now = performance.now();
    if (!held || now - this.#renewedAt > this.#leaseMs * 0.75) this.#graceUntil = now + this.#leaseMs;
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
      if (this.store.bus) await this.#renewLease();
      else if (this.#states.size <= 1) await this.#renew();
      await this.refresh();
    } catch {
      // The store is down. Calls say so as they fail, and the next beat tries again.
    }
    this.#schedule();
  }

  async #renewLease(): Promise<void> {
    const check = async (): Promise<void> => {
      const held = (await this.store.get(keyOf("alive", this.id))) !== undefined;
      this.#doubt(held);
      // A renewal that seemed to fail may have landed, and hidden a lapse.
      if (!held || performance.now() - this.#renewedAt > this.#leaseMs) for (const handler of this.#onLapse) handler();
    };
    await Promise.all([check(), this.#renew()]);
    this.#renewedAt = performance.now();
  }
}
