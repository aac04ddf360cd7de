import { getEventListeners } from "node:events";
import fc from "fast-check";
import { ToolHook } from "toolferry/server";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { rawTool } from "../support/raw-client.js";
import { Oracle } from "./oracle.js";
import { EMPTY, flush, useFakeClock } from "./start-hook.js";

const [timeoutMs, earlyReplyTtlMs] = [100, 150];

const id = fc.constantFrom("x", "y");
const n = fc.constantFrom(0, 0, 1);
/** Counts back from the newest of whatever it picks from. */
const pick = fc.nat(3);
const step = (weight: number, kind: string, fields: object = {}) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), ...fields }),
});
const anyStep = fc.oneof(
  step(3, "listen"),
  step(2, "leave", { listener: pick }),
  step(7, "dispatch", { id, n }),
  step(3, "forward", { id, n }),
  step(5, "reply", { forward: pick, withTicket: fc.boolean() }),
  step(2, "replyForAnother", { forward: pick, listener: pick }),
  step(3, "replyUnasked", { id, listener: pick }),
  step(2, "cancel", { dispatch: pick }),
  step(2, "advance", { ms: fc.constantFrom(1, 49, 50, 99, 100) }),
);
const steps = fc.array(anyStep, { maxLength: 40, size: "max" });
const among = (list: unknown[], back: number) => list.length - 1 - (back % list.length);

/** A real hook, and all that it has been seen to do. */
class Run {
  readonly hook = new ToolHook({ timeoutMs, limits: { earlyReplyTtlMs } });
  readonly seen = { outcomes: [] as any[], forwards: [] as any[], cancelled: [] as number[], late: [] as any[] };
  readonly tickets: string[] = [];
  readonly listeners: any[] = [];
  readonly present = new Set<number>();
  readonly controllers: AbortController[] = [];
  /** By the unique output of each reply: who gave it, and for what. */
  readonly replies = new Map<string, { listener: number; id: string; forward?: number }>();

  constructor(readonly oracle?: Oracle) {
    this.hook.on("lateReply", ({ callId, outcome }) => this.seen.late.push({ id: callId, output: outcome.output }));
  }

  /** Does one step to the hook, and to the oracle if there is one. */
  take(step: any) {
    const { hook, oracle, listeners, controllers, seen } = this;
    const listener = among(listeners, step.listener);
    const forward = among(seen.forwards, step.forward);
    if (step.kind === "listen") this.#listen();
    else if (step.kind === "dispatch") this.#dispatch(step.id, step.n);
    else if (step.kind === "forward") {
      const refusal = hook.forward("c", { id: step.id, name: "work", args: { n: step.n } });
      if (oracle) expect(refusal?.error.code).toBe(oracle.forward(step.id, step.n));
    } else if (step.kind === "advance") {
      vi.advanceTimersByTime(step.ms);
      oracle?.advance(step.ms);
    } else if (step.kind === "cancel" && controllers.length > 0) {
      controllers[among(controllers, step.dispatch)].abort();
      oracle?.cancel(among(controllers, step.dispatch));
    } else if (step.kind === "leave" && listeners.length > 0) {
      hook.unregisterListener(listeners[listener]);
      this.present.delete(listener);
      oracle?.leave(listener);
    } else if (step.kind === "replyUnasked" && this.present.size > 0) {
      const present = [...this.present];
      this.#reply(present[among(present, step.listener)], step.id, undefined);
    } else if (step.kind === "reply" && seen.forwards.length > 0) {
      const { listener: asked, id } = seen.forwards[forward];
      this.#reply(asked, id, step.withTicket ? forward : undefined);
    } else if (step.kind === "replyForAnother" && seen.forwards.length > 0) {
      this.#reply(listener, seen.forwards[forward].id, forward);
    }
  }

  /** Guarantees 1 and 7: every call ends by its deadline, and nothing is left. */
  async finish() {
    await flush();
    const { pendingCalls, earlyReplies } = this.hook.stats();
    expect(vi.getTimerCount(), "no timer outlives its entry").toBeLessThanOrEqual(pendingCalls + earlyReplies);
    vi.advanceTimersByTime(timeoutMs);
    await flush();
    expect(this.seen.outcomes).not.toContain(null);
    expect(this.controllers.flatMap(({ signal }) => getEventListeners(signal, "abort"))).toEqual([]);
    expect(new Set(this.tickets).size).toBe(this.tickets.length);
    await this.hook.close();
    expect({ ...this.hook.stats(), timers: vi.getTimerCount() }).toEqual({ ...EMPTY, timers: 0 });
  }

  #listen() {
    const listener = this.listeners.length;
    const send = (frame: any) => {
      if (frame.type === "ToolCallCancel") return void this.seen.cancelled.push(this.tickets.indexOf(frame.ticket));
      this.tickets.push(frame.ticket);
      this.seen.forwards.push({ listener, id: frame.callId, n: frame.args.n });
    };
    this.listeners.push(this.hook.registerListener("c", { tools: [rawTool("work")], send }));
    this.present.add(listener);
    this.oracle?.listen();
  }

  #dispatch(id: string, n: number) {
    const index = this.seen.outcomes.push(null) - 1;
    this.controllers.push(new AbortController());
    const { signal } = this.controllers[index];
    void this.hook.dispatch("c", { id, name: "work", args: { n } }, { signal }).then(({ error, output }) => {
      this.seen.outcomes[index] = error ? { code: error.code, ran: error.ran } : { output };
    });
    this.oracle?.dispatch(id, n);
  }

  #reply(listener: number, id: string, forward: number | undefined) {
    const output = `reply ${this.replies.size}`;
    this.replies.set(output, { listener, id, forward });
    const ticket = forward === undefined ? undefined : this.tickets[forward];
    const { status } = this.hook.tryResolve(this.listeners[listener], { callId: id, ticket, output });
    const effect = status === "duplicate" || status === "refused" ? "nothing" : status;
    if (this.oracle) expect(effect).toBe(this.oracle.reply(listener, id, forward, output));
  }
}

beforeEach(useFakeClock);
afterEach(() => void vi.useRealTimers());

test("after every step, the hook has done exactly what the rules say", async () => {
  const met = new Set<string>();
  const agrees = fc.asyncProperty(steps, async (all) => {
    vi.clearAllTimers();
    const oracle = new Oracle({ timeoutMs, earlyReplyTtlMs });
    const run = new Run(oracle);
    for (const each of all) {
      run.take(each);
      await flush();
      expect(JSON.stringify([run.seen, run.hook.stats()])).toBe(JSON.stringify([oracle.seen, oracle.stats]));
    }
    await run.finish();
    for (const rule of oracle.met) met.add(rule);
  });
  await fc.assert(agrees, { seed: 20261, numRuns: 1500 });
  const codes = ["ok", "timeout", "cancelled", "disconnected", "duplicate_call", "no_listener", "unavailable"];
  expect(met).toEqual(
    new Set([...codes, "joined", "collected", "discarded", "took an early reply", "late", "not asked"]),
  );
});

// Between a reply and the delivery of its outcome the rules leave room, so only the guarantees are checked here.
test("the guarantees hold when steps come in the same tick", async () => {
  const holds = fc.asyncProperty(fc.array(fc.array(anyStep, { maxLength: 5 }), { size: "small" }), async (bursts) => {
    vi.clearAllTimers();
    const run = new Run();
    // Each dispatch gets arguments of its own, by which its forward is known.
    const ids: string[] = [];
    for (const burst of [[{ kind: "listen" }], ...bursts]) {
      for (const each of burst as any[]) {
        if (each.kind === "dispatch") run.take({ ...each, n: ids.push(each.id) - 1 });
        else run.take({ ...each, n: -1 });
      }
      await flush();
    }
    await run.finish();

    const { outcomes, forwards, late } = run.seen;
    const used = [...outcomes, ...late].flatMap(({ output }) => output ?? []);
    expect(new Set(used).size, "a reply counts once").toBe(used.length);
    for (const [index, { output, ran }] of outcomes.entries()) {
      const own = forwards.filter((forward) => forward.n === index);
      expect(own.length, "no second run").toBeLessThanOrEqual(1);
      if (output === undefined) {
        expect(ran, "the truth about effects").toBe(own.length > 0 ? "maybe" : "no");
        continue;
      }
      const reply = run.replies.get(output);
      expect(reply?.id).toBe(ids[index]);
      if (own[0]) expect(reply?.listener, "only the asked may answer").toBe(own[0].listener);
      if (reply?.forward !== undefined) expect(forwards[reply.forward], "a ticket settles its own call").toBe(own[0]);
    }
  });
  await fc.assert(holds, { seed: 20262, numRuns: 1000 });
});
