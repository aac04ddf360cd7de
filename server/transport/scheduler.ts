import { MAX_TIMER_MS } from "../../protocol/limits.js";
import { FairQueue } from "./fair-queue.js";
import type { Input, Tenant } from "./tenants.js";

/**
 * How long input is handled before the event loop gets to read other sockets, the store's included. Beside a flood, a
 * call on Redis waits for one slice at each of its round trips.
 */
const SLICE_MS = 1;
/** The least that a step is charged, which stands for what the socket and ws spent on it beforehand. */
const LEAST_STEP_MS = 0.002;
/** A smaller message cannot hold the event loop for long, and so never waits for a rest to end. */
const LARGE_MESSAGE_BYTES = 4096;
/**
 * Decoding one message cannot be interrupted. If it takes this long, its subject's large messages rest for as long
 * again, because a call needs several turns of the event loop and would otherwise meet a stall in each.
 */
const STALL_MS = { shared: 4, alone: 100 };

// Captured at load, so that an application's fake timers cannot hold input back.
const real = { setImmediate, clearImmediate, setTimeout, clearTimeout };

/**
 * Shares the event loop among subjects, and a subject's share among its connections. Input is handled as it arrives
 * until a slice of time is used up. From then on it queues, and whoever has had the least time goes first.
 */
export class Scheduler {
  readonly #waiting = new FairQueue<Tenant>();
  readonly #rests = new Set<NodeJS.Timeout>();
  #nextSlice: NodeJS.Immediate | undefined;
  /** The time used of the current slice. */
  #spentMs = 0;
  #stepStartedAt = 0;
  /** Stalls that are still being timed: the promises that a step settles are part of its cost. */
  #stalls: { tenant: Tenant; startedAt: number }[] = [];

  constructor(private readonly connections: { readonly size: number }) {}

  /** Whether a message that has just arrived may be handled without queueing. */
  isFree(tenant: Tenant, bytes: number): boolean {
    return this.#spentMs < SLICE_MS && this.#waiting.length === 0 && !mustRest(tenant, bytes);
  }

  /** Whether the step that is running has used up the slice. */
  get overrun(): boolean {
    return this.#spentMs + performance.now() - this.#stepStartedAt >= SLICE_MS;
  }

  /** Starts timing a step. */
  begin(): void {
    this.#stepStartedAt = performance.now();
  }

  /** Charges the time since `begin` to an input and its subject. */
  end(tenant: Tenant, input: Input): void {
    const ms = Math.max(performance.now() - this.#stepStartedAt, LEAST_STEP_MS);
    this.#waiting.charge(tenant, ms);
    tenant.waiting.charge(input, ms);
    this.#spentMs += ms;
    if (this.#spentMs < SLICE_MS) return;
    this.#schedule();
    if (tenant.resting || ms < (this.connections.size > 1 ? STALL_MS.shared : STALL_MS.alone)) return;
    tenant.resting = new Set();
    this.#stalls.push({ tenant, startedAt: this.#stepStartedAt });
  }

  /** Queues an input that has something to handle. */
  add(tenant: Tenant, input: Input): void {
    tenant.waiting.add(input);
    this.#queue(tenant);
  }

  /** For after every connection has closed. */
  close(): void {
    real.clearImmediate(this.#nextSlice);
    for (const rest of this.#rests) real.clearTimeout(rest);
  }

  #queue(tenant: Tenant): void {
    if (tenant.waiting.length === 0 || tenant.quotaTimer) return;
    this.#waiting.add(tenant);
    this.#schedule();
  }

  #schedule(): void {
    this.#nextSlice ??= real.setImmediate(this.#serve);
  }

  readonly #serve = (): void => {
    this.#nextSlice = undefined;
    this.#spentMs = 0;
    for (const { tenant, startedAt } of this.#stalls.splice(0)) this.#rest(tenant, performance.now() - startedAt);
    while (this.#spentMs < SLICE_MS) {
      const tenant = this.#waiting.take();
      if (!tenant) return;
      const waitMs = tenant.connections > 0 ? tenant.waitMs : 0;
      if (waitMs > 0) this.#awaitQuota(tenant, waitMs);
      else this.#serveOne(tenant);
    }
  };

  #serveOne(tenant: Tenant): void {
    const input = tenant.waiting.take();
    const bytes = input?.nextBytes;
    if (input && bytes !== undefined) {
      if (mustRest(tenant, bytes)) tenant.resting?.add(input);
      else input.step();
    }
    this.#queue(tenant);
  }

  #awaitQuota(tenant: Tenant, ms: number): void {
    const paid = (): void => {
      tenant.quotaTimer = undefined;
      this.#queue(tenant);
    };
    tenant.quotaTimer ??= setTimeout(paid, Math.min(Math.ceil(ms), MAX_TIMER_MS));
  }

  #rest(tenant: Tenant, ms: number): void {
    const rest = real.setTimeout(() => {
      this.#rests.delete(rest);
      const inputs = tenant.resting ?? [];
      tenant.resting = undefined;
      for (const input of inputs) this.add(tenant, input);
    }, ms);
    this.#rests.add(rest);
  }
}

const mustRest = (tenant: Tenant, bytes: number): boolean =>
  tenant.resting !== undefined && bytes > LARGE_MESSAGE_BYTES;
