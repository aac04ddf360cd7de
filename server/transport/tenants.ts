import { ToolferryError } from "../../protocol/errors.js";
import { MAX_TIMER_MS } from "../../protocol/limits.js";
import { FairQueue, type Share } from "./fair-queue.js";
import { type QuotaSource, type Quotas, Rate, readQuotas } from "./quotas.js";

/** A connection's unread input, as the scheduler sees it. */
export interface Input extends Share {
  /** The most that the next step may have to decode. Undefined if nothing can be handled now. */
  readonly nextBytes: number | undefined;
  /** Handles the next message or frame. */
  step(): void;
}

/** What the connections of one subject share: a place in the scheduler's queue, and quotas. */
export class Tenant implements Share {
  usedMs = 0;
  queued = false;
  connections = 0;
  readonly waiting = new FairQueue<Input>();
  readonly bytes = new Rate();
  readonly frames = new Rate();
  /** Set while the subject rests after a stall: the inputs whose large messages wait for the rest to end. */
  resting: Set<Input> | undefined;
  /** Set while the subject waits for its quotas to allow more. */
  quotaTimer: NodeJS.Timeout | undefined;
  /** Set while the subject has no connection. */
  forgetTimer: NodeJS.Timeout | undefined;

  constructor(readonly subject: string) {}

  /** How long until the quotas allow another message or frame. */
  get waitMs(): number {
    return Math.max(this.bytes.waitMs, this.frames.waitMs);
  }
}

/** The subjects that are connected to this server, with their quotas. */
export class Tenants {
  readonly #bySubject = new Map<string, Tenant>();
  readonly #quotasOf: (subject: string) => Quotas;

  constructor(quotas: QuotaSource | undefined) {
    this.#quotasOf = readQuotas(quotas);
  }

  /**
   * Counts one more connection of a subject. `replacing` says that another of its connections is about to be closed.
   * @throws ToolferryError
   */
  join(subject: string, replacing: boolean): Tenant {
    const { maxConnections = Infinity, maxBytesPerSecond, maxFramesPerSecond } = this.#quotasOf(subject);
    const tenant = this.#bySubject.get(subject) ?? new Tenant(subject);
    if (!replacing && tenant.connections >= maxConnections) {
      const message = `One more connection is over this subject's quota (quotas.maxConnections = ${maxConnections})`;
      throw new ToolferryError("limit_reached", message);
    }
    this.#bySubject.set(subject, tenant);
    clearTimeout(tenant.forgetTimer);
    tenant.connections++;
    tenant.bytes.perSecond = maxBytesPerSecond;
    tenant.frames.perSecond = maxFramesPerSecond;
    return tenant;
  }

  leave(tenant: Tenant): void {
    if (--tenant.connections > 0) return;
    clearTimeout(tenant.quotaTimer);
    tenant.quotaTimer = undefined;
    // A subject is remembered until its buckets are full, so that connecting again does not refill them.
    const leftMs = Math.max(tenant.bytes.fullAt, tenant.frames.fullAt) - performance.now();
    const forget = (): void => void this.#bySubject.delete(tenant.subject);
    if (leftMs <= 0) forget();
    else tenant.forgetTimer = setTimeout(forget, Math.min(leftMs, MAX_TIMER_MS)).unref();
  }

  /** For after every connection has left. */
  clear(): void {
    for (const tenant of this.#bySubject.values()) clearTimeout(tenant.forgetTimer);
    this.#bySubject.clear();
  }
}
