/**
 * The rules of docs/reference/server.md for one conversation and one tool, written apart from the hook and sharing no
 * code with it. Each method is one thing that can happen; `seen` is all that an observer should have seen so far.
 */
export class Oracle {
  readonly seen = {
    /** By dispatch; null while it waits. */
    outcomes: [] as (Result | null)[],
    /** In order. A forward's place in this list stands for its ticket. */
    forwards: [] as { listener: number; id: string; n: number }[],
    cancelled: [] as number[],
    late: [] as { id: string; output: string }[],
  };
  readonly listeners: Listener[] = [];
  /** Which rules have been exercised. */
  readonly met = new Set<string>();
  readonly #pending = new Map<string, Pending>();
  /** What `forward()` left. Without a `result`, it is a note that the outcome has expired. */
  readonly #held = new Map<string, { n: number; ran: string; result?: Result; until: number }>();
  /** Tickets that were given up on, and have had no reply. */
  readonly #abandoned = new Set<number>();
  /** Ids of calls that ended with no result. */
  readonly #unanswered = new Set<string>();
  #now = 0;

  constructor(private readonly limits: { timeoutMs: number; earlyReplyTtlMs: number }) {}

  get stats() {
    const early = this.#present.reduce((sum, listener) => sum + listener.early.size, 0);
    const held = [...this.#held.values()].filter(({ result }) => result).length;
    return { listeners: this.#present.length, pendingCalls: this.#pending.size, earlyReplies: early + held };
  }

  listen() {
    this.listeners.push({ present: true, firstUse: new Map(), early: new Map() });
  }

  leave(index: number) {
    this.listeners[index].present = false;
    this.listeners[index].early.clear();
    for (const call of this.#pending.values()) if (call.listener === index) this.#abandon(call, "disconnected");
  }

  dispatch(id: string, n: number) {
    const waiter = this.seen.outcomes.push(null) - 1;
    const [running, held] = [this.#pending.get(id), this.#held.get(id)];
    this.#held.delete(id);
    if (running && running.waiter === undefined && running.n === n) {
      this.met.add("joined");
      running.waiter = waiter;
    } else if (running) this.#deliver(waiter, { code: "duplicate_call", ran: "no" });
    else if (held?.n === n) {
      this.met.add("collected");
      this.#deliver(waiter, held.result ?? { code: "unavailable", ran: held.ran });
    } else {
      if (held) this.met.add("discarded");
      this.#start(id, n, waiter);
    }
  }

  /** Returns the code that it is refused with, if it is. */
  forward(id: string, n: number) {
    const running = this.#pending.get(id);
    if (running) return running.waiter === undefined && running.n === n ? undefined : "duplicate_call";
    if (this.#held.get(id)?.n === n) return undefined;
    this.#held.delete(id);
    this.#start(id, n, undefined);
    return undefined;
  }

  cancel(waiter: number) {
    for (const call of this.#pending.values()) if (call.waiter === waiter) this.#abandon(call, "cancelled");
  }

  advance(ms: number) {
    this.#now += ms;
    const due = [...this.#pending.values()].filter(({ deadline }) => deadline <= this.#now);
    for (const call of due.sort((a, b) => a.ticket - b.ticket)) this.#abandon(call, "timeout");
    for (const held of this.#held.values()) if (held.until <= this.#now) held.result = undefined;
    for (const { early } of this.listeners)
      for (const [id, { until }] of early) if (until <= this.#now) early.delete(id);
  }

  /** Returns what becomes of the reply. A duplicate and a refusal are alike in that nothing does. */
  reply(index: number, id: string, ticket: number | undefined, output: string) {
    const listener = this.listeners[index];
    const call = this.#pending.get(id);
    const meant = ticket ?? listener.firstUse.get(id);
    if (meant !== undefined) {
      if (call?.ticket === meant && call.listener === index) {
        this.#finish(id, call.n, call.waiter, { output });
        return "settled";
      }
      if (call?.ticket === meant) this.met.add("not asked");
      return this.#abandoned.delete(meant) ? this.#late(id, output) : "nothing";
    }
    if (call) return "nothing";
    listener.firstUse.set(id, NO_TICKET);
    if (this.#unanswered.has(id)) return this.#late(id, output);
    listener.early.set(id, { output, until: this.#now + this.limits.earlyReplyTtlMs });
    return "early";
  }

  get #present() {
    return this.listeners.filter(({ present }) => present);
  }

  #start(id: string, n: number, waiter: number | undefined) {
    const index = this.listeners.findIndex(({ present }) => present);
    if (index < 0) return waiter !== undefined && this.#deliver(waiter, { code: "no_listener", ran: "no" });
    const { early, firstUse } = this.listeners[index];
    const reply = early.get(id);
    if (reply) {
      this.met.add("took an early reply");
      return this.#finish(id, n, waiter, { output: reply.output });
    }
    const ticket = this.seen.forwards.push({ listener: index, id, n }) - 1;
    if (!firstUse.has(id)) firstUse.set(id, ticket);
    this.#pending.set(id, { id, n, waiter, ticket, listener: index, deadline: this.#now + this.limits.timeoutMs });
  }

  #abandon({ id, n, waiter, ticket }: Pending, code: string) {
    this.seen.cancelled.push(ticket);
    this.#abandoned.add(ticket);
    this.#unanswered.add(id);
    this.#finish(id, n, waiter, { code, ran: "maybe" });
  }

  #finish(id: string, n: number, waiter: number | undefined, result: Result) {
    this.#pending.delete(id);
    for (const { early } of this.listeners) early.delete(id);
    const ran = "ran" in result ? result.ran : "yes";
    if (waiter === undefined) this.#held.set(id, { n, ran, result, until: this.#now + this.limits.earlyReplyTtlMs });
    else this.#deliver(waiter, result);
  }

  #deliver(waiter: number, result: Result) {
    this.met.add("code" in result ? result.code : "ok");
    this.seen.outcomes[waiter] = result;
  }

  #late(id: string, output: string) {
    this.met.add("late");
    this.seen.late.push({ id, output });
    return "late";
  }
}

const NO_TICKET = -1;

type Result = { output: string } | { code: string; ran: string };

interface Listener {
  present: boolean;
  /** For each id, the ticket that a reply without one stands for. */
  firstUse: Map<string, number>;
  early: Map<string, { output: string; until: number }>;
}

interface Pending {
  id: string;
  n: number;
  ticket: number;
  listener: number;
  deadline: number;
  /** The dispatch that waits for it; none after a bare `forward()`. */
  waiter: number | undefined;
}
