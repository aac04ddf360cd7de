import { copyValue, sizeOf } from "../../../base/values.js";
import type { Outcome } from "../../../protocol/outcome.js";
import { BoundedMap } from "../../bounded-map.js";
import { type Call, fingerprintOf } from "../../hook/call.js";
import { fail } from "../../hook/outcomes.js";
import { type BatchOrder, Place } from "../batch-order.js";
import type { Settings } from "../settings.js";
import type { Stage } from "../stage.js";
import type { LoopOptions } from "./options.js";

interface Streak {
  result: string;
  count: number;
  /** A check gave the result, not the tool or a person. Checking again is free, and the answer may have changed. */
  free: boolean;
}

/** One conversation's, its sub-agents included: a write by any of them is news to all. */
type Streaks = BoundedMap<string, Streak>;

const STREAKS_PER_CONVERSATION = 256;
const REUSABLE = { maxEntries: 10_000, maxBytes: 64 * 1024 * 1024 };

/** Counts calls with the same tool, arguments and result. It warns, and then it refuses. */
export class Loops {
  readonly #conversations: BoundedMap<string, Streaks>;
  /** Reads that are about to be refused. */
  readonly #reusable: BoundedMap<string, Outcome>;
  readonly #keys = new WeakMap<Call, string>();
  /** For each batch, by key, the calls that have been let through and have no outcome yet. */
  readonly #running = new WeakMap<BatchOrder, Map<string, Set<Promise<unknown>>>>();

  constructor(
    private readonly settings: Settings,
    private readonly options: Required<LoopOptions>,
  ) {
    this.#conversations = new BoundedMap({ maxEntries: 100_000, maxAgeMs: options.windowMs });
    this.#reusable = new BoundedMap({ ...REUSABLE, maxAgeMs: options.windowMs });
  }

  /** Early on the way, so that calls which fail their checks are counted too. */
  readonly count: Stage = async (call, next) => {
    // A server tool's calls are a program's, not a model's.
    const key = call.parent ? undefined : this.#keyOf(call);
    if (key !== undefined) this.#keys.set(call, key);
    const outcome = await next(call);
    // A write whose end is not known may have changed things too.
    const mayHaveActed = outcome.ok ? !call.reused : outcome.error.ran === "maybe" && !call.spec.interactive;
    if (mayHaveActed && (!onlyReads(call) || call.spec.interactive)) this.#resetOthers(call);
    if (key === undefined || call.reused || call.spec?.poller || saysNothing(outcome)) return outcome;

    const { error } = outcome;
    const result = fingerprintOf([error?.code, error?.message, outcome.output, outcome.content]);
    const before = this.#streak(call, key);
    const count = before?.result === result ? before.count + 1 : 1;
    const free = error?.ran === "no" && (error.category === "trust_mode" || (!call.acted && call.askedMs === 0));
    if (count > this.options.repeats && free) return this.#refuse(call);
    this.#remember(call, key, { result, count, free });
    if (count > 1) call.notes = [...(call.notes ?? []), noteFor(count, this.options.repeats)];
    return outcome;
  };

  /** Late on the way, when a batch's earlier writes have had their chance to reset the count. */
  readonly stop: Stage = async (call, next) => {
    const key = this.#keys.get(call);
    if (key === undefined || call.spec.poller) return next(call);
    const { repeats, reuseReads } = this.options;
    const counted = (): number => {
      const streak = this.#streak(call, key);
      return streak && !streak.free ? streak.count : 0;
    };
    // The same read many times over in one batch is a loop too, so those that could be one too many wait and see.
    const twins = this.#twins(call, key);
    while (twins && twins.size > 0 && counted() + twins.size >= repeats) {
      // A twin that is with a person has given up its slot, and will need one again.
      call.place?.releaseSlot();
      const waited = await call.wait(twins.values().next().value);
      if ("ok" in waited) return waited;
    }
    if (counted() >= repeats) return this.#reuse(call, key) ?? this.#refuse(call);
    if (twins) {
      // The call has no promise of its outcome until its dispatch has returned.
      const done: Promise<unknown> = Promise.resolve()
        .then(() => call.outcome)
        .finally(() => twins.delete(done));
      twins.add(done);
    }
    const outcome = await next(call);
    const keep = reuseReads && outcome.ok && onlyReads(call) && counted() + (twins?.size ?? 1) >= repeats;
    if (keep) this.#reusable.set(key, copyValue(outcome) as unknown as Outcome, sizeOf(outcome));
    else this.#reusable.delete(key);
    return outcome;
  };

  forget(conversationId: string): void {
    for (const [key] of this.#conversations.get(conversationId)?.entries() ?? []) this.#reusable.delete(key);
    this.#conversations.delete(conversationId);
  }

  clear(): void {
    this.#conversations.clear();
    this.#reusable.clear();
  }

  #keyOf({ conversation, scope, options, name, args, problem }: Call): string {
    const tool = this.settings.canonical(name);
    return fingerprintOf([conversation.id, scope?.childId, options.listener, tool, args, problem?.message]);
  }

  #streak(call: Call, key: string): Streak | undefined {
    return this.#conversations.get(call.conversation.id)?.get(key);
  }

  #remember({ conversation }: Call, key: string, streak: Streak): void {
    const streaks: Streaks =
      this.#conversations.get(conversation.id) ??
      new BoundedMap({ maxEntries: STREAKS_PER_CONVERSATION, maxAgeMs: this.options.windowMs });
    streaks.set(key, streak);
    this.#conversations.set(conversation.id, streaks);
  }

  /** A write, or a person's answer, may have changed what any call gives. It is no news to the call that made it. */
  #resetOthers(call: Call): void {
    let outermost = call;
    while (outermost.parent) outermost = outermost.parent;
    const own = this.#keys.get(outermost);
    const streaks = this.#conversations.get(call.conversation.id);
    for (const [key] of streaks?.entries() ?? []) {
      if (key === own) continue;
      streaks?.delete(key);
      this.#reusable.delete(key);
    }
  }

  #twins({ place }: Call, key: string): Set<Promise<unknown>> | undefined {
    if (!(place instanceof Place)) return undefined;
    const batch = this.#running.get(place.order) ?? new Map<string, Set<Promise<unknown>>>();
    const twins = batch.get(key) ?? new Set();
    this.#running.set(place.order, batch.set(key, twins));
    return twins;
  }

  #reuse(call: Call, key: string): Outcome | undefined {
    const recent = this.#reusable.get(key);
    this.#reusable.delete(key);
    if (!recent) return undefined;
    call.reused = true;
    call.notes = [
      ...(call.notes ?? []),
      "Reused: this is the recent result of the same call, which was not run again. The next will be refused.",
    ];
    return { ...recent, callId: call.id, name: call.name };
  }

  #refuse(call: Call): Outcome {
    const message = `This call has given the same result ${this.options.repeats} times, so it was not run again. Use that result, try something else, or tell the person what is in the way.`;
    return fail(call, "loop_detected", message);
  }
}

const onlyReads = (call: Call): boolean => (call.terms?.effect ?? call.spec.effect) === "read";

/** Whether a failure tells nothing of what the call would give. */
function saysNothing({ error }: Outcome): boolean {
  if (!error) return false;
  return error.code === "cancelled" || error.code === "loop_detected" || (error.retryable && error.ran === "no");
}

function noteFor(count: number, repeats: number): string {
  if (count < repeats) return "Note: you have made this same call before, with the same result.";
  return `Stop repeating this call: it has now given the same result ${count} times, and will not be run again. Try a different approach.`;
}
