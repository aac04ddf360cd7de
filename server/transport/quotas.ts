import { checkOptions, countFrom, numberFrom, type OptionChecks } from "../../base/options.js";

/** What all the connections of one subject may use together, on one server. A quota that is not set does not apply. */
export interface Quotas {
  /** Open connections. One more is closed with `limit_reached`, and its client tries again later. */
  maxConnections?: number | undefined;
  /** Bytes read from the subject's clients. A faster sender is slowed, and loses nothing. */
  maxBytesPerSecond?: number | undefined;
  /** Frames read from the subject's clients, such as results and messages. A faster sender is slowed likewise. */
  maxFramesPerSecond?: number | undefined;
}

/** The same quotas for every subject, or a function that is asked whenever a subject's client connects. */
export type QuotaSource = Quotas | ((subject: string) => Quotas | undefined);

const QUOTA_OPTIONS: OptionChecks<Quotas> = {
  maxConnections: countFrom(1),
  maxBytesPerSecond: numberFrom(1024),
  maxFramesPerSecond: numberFrom(1),
};

/** Checks the `quotas` option. What a function gives is checked each time. */
export function readQuotas(source: QuotaSource = {}): (subject: string) => Quotas {
  if (typeof source === "function") return (subject) => checked(source(subject) ?? {});
  const quotas = checked(source);
  return () => quotas;
}

function checked(quotas: Quotas): Quotas {
  if (quotas instanceof Promise) throw new TypeError("quotas must give its answer at once, not a promise.");
  checkOptions("quotas", quotas, QUOTA_OPTIONS, "quotas.");
  return { ...quotas };
}

/** A sender that has been idle may use this much of its rate at once. */
const BURST_MS = 1000;

/** A token bucket that can go into debt, so that a message larger than the bucket passes and is paid for afterwards. */
export class Rate {
  perSecond: number | undefined;
  /** When the bucket will be full again. */
  fullAt = 0;

  spend(amount: number): void {
    if (this.perSecond) this.fullAt = Math.max(this.fullAt, performance.now()) + (1000 * amount) / this.perSecond;
  }

  /** How long until the debt is paid: 0 if there is none. */
  get waitMs(): number {
    return this.perSecond ? Math.max(0, this.fullAt - BURST_MS - performance.now()) : 0;
  }
}
