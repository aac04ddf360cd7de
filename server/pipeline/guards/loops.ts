import type { LRUCache } from "lru-cache";
import { boundedCache } from "../../../base/bounded-cache.js";
import { copyValue, sizeOf } from "../../../base/values.js";
import type { Outcome } from "../../../protocol/outcome.js";
import type { Call } from "../../hook/call.js";
import { fingerprintOf } from "../../hook/fingerprint.js";
import { fail } from "../../hook/outcomes.js";
import { wasPersonAsked } from "../approval/ask.js";
import type { BatchOrder } from "../batch/order.js";
import { placeOf } from "../batch/stages.js";
import type { Settings } from "../settings.js";
import { addNote } from "../shape/notes.js";
import type { Stage } from "../stage.js";
import type { LoopOptions } from "./options.js";

interface Streak {
  result: string;
  count: number;
  /** The result came from a check, not from the tool or a person. Checking again costs nothing, and may give another. */
  free: boolean;
  lapsesAt: number;
}

/** One conversation's streaks, with those of its sub-agents: a write by any of them can change results for all. */
type Streaks = Map<string, Streak>;

const STREAKS_PER_CONVERSATION = 256;
const REUSABLE = { maxEntries: 10_000, size: { max: 64 * 1024 * 1024, of: sizeOf } };

const reused = new WeakSet<Call>();

/** Whether the call was given the recent result of the same call, instead of being run. */
export const wasReused = (call: Call): boolean => reused.has(call);

/** Counts calls with the same tool, arguments and result. It warns, and then it refuses. */
export class Loops {
  readonly #conversations: LRUCache<string, Streaks>;
  /** The last results of reads whose next repeat would be refused. */
  readonly #reusable: LRUCache<string, Outcome>;
  readonly #keys = new WeakMap<Call, string>();
  /** For each batch, by key, the calls that have been let through and have no outcome yet. */
  readonly #running = new WeakMap<BatchOrder, Map<string, Set<Promise<unknown>>>>();

  constructor(
    private readonly settings: Settings,
    private readonly options: Required<LoopOptions>,
  ) {
    this.#conversations = boundedCache({ maxEntries: 100_000, maxAgeMs: options.windowMs });
    this.#reusable = boundedCache<string, Outcome>({ ...REUSABLE, maxAgeMs: options.windowMs });
  }

  /** Early on the way, so that calls which fail their checks are counted too. */
  readonly count: Stage = async (call, next) => {
    // A server tool's calls are a program's, not a model's.
    const key = call.parent ? undefined : this.#keyOf(call);
    if (key !== undefined) this.#keys.set(call, key);
    const outcome = await next(call);
    // A write whose end is not known may have changed things too.
    const mayHaveActed = outcome.ok ? !wasReused(call) : outcome.error.ran === "maybe" && !call.spec.interactive;
    if (mayHaveActed && (!onlyReads(call) || call.spec.interactive)) this.#resetOthers(call);
    if (key === undefined || wasReused(call) || call.spec?.poller || saysNothing(outcome)) return outcome;

    const { error } = outcome;
    const result = fingerprintOf([error?.code, error?.message, outcome.output, outcome.content]);
    const before = this.#streak(call, key);
    const count = before?.result === result ? before.count + 1 : 1;
    const free = error?.ran === "no" && (error.category === "trust_mode" || (!call.acted && !wasPersonAsked(call)));
    if (count > this.options.repeats && free) return this.#refuse(call);
    this.#remember(call, key, { result, count, free, lapsesAt: Date.now() + this.options.windowMs });
    if (count > 1) addNote(call, noteFor(count, this.options.repeats));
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
    // Identical calls in one batch ("twins") are a loop too. A twin that could be one too many waits for the others.
    const twins = this.#twins(call, key);
    while (twins && twins.size > 0 && counted() + twins.size >= repeats) {
      // A twin that waits for a person has given up its slot, and may need this call's.
      placeOf(call)?.releaseSlot();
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
    if (keep) this.#reusable.set(key, copyValue(outcome) as unknown as Outcome);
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

  #keyOf({ conversation, agent, options, name, args, problem }: Call): string {
    const tool = this.settings.canonical(name);
    return fingerprintOf([conversation.id, agent?.childId, options.listener, tool, args, problem?.message]);
  }

  #streak(call: Call, key: string): Streak | undefined {
    const streak = this.#conversations.get(call.conversation.id)?.get(key);
    return streak && streak.lapsesAt > Date.now() ? streak : undefined;
  }

  #remember({ conversation }: Call, key: string, streak: Streak): void {
    const streaks: Streaks = this.#conversations.get(conversation.id) ?? new Map();
    streaks.delete(key);
    const [oldest = key] = streaks.set(key, streak).keys();
    if (streaks.size > STREAKS_PER_CONVERSATION) streaks.delete(oldest);
    this.#conversations.set(conversation.id, streaks);
  }

  /** A write, or a person's answer, may have changed what any call gives. The writer's own streak goes on. */
  #resetOthers(call: Call): void {
    let outermost = call;
    while (outermost.parent) outermost = outermost.parent;
    const own = this.#keys.get(outermost);
    const streaks = this.#conversations.get(call.conversation.id);
    for (const key of [...(streaks?.keys() ?? [])]) {
      if (key === own) continue;
      streaks?.delete(key);
      this.#reusable.delete(key);
    }
  }

  #twins(call: Call, key: string): Set<Promise<unknown>> | undefined {
    const place = placeOf(call);
    if (!place) return undefined;
    const batch = this.#running.get(place.order) ?? new Map<string, Set<Promise<unknown>>>();
    const twins = batch.get(key) ?? new Set();
    this.#running.set(place.order, batch.set(key, twins));
    return twins;
  }

  #reuse(call: Call, key: string): Outcome | undefined {
    const recent = this.#reusable.get(key);
    this.#reusable.delete(key);
    if (!recent) return undefined;
    reused.add(call);
    addNote(
      call,
      "Reused: this is the recent result of the same call, which was not run again. The next will be refused.",
    );
    return { ...recent, callId: call.id, name: call.name };
  }

  #refuse(call: Call): Outcome {
    const message = `This call has given the same result ${this.options.repeats} times, so it was not run again. Use that result, try something else, or tell the person what is in the way.`;
    return fail(call, "loop_detected", message);
  }
}

const onlyReads = (call: Call): boolean => call.effect === "read";

/** Whether a failure tells nothing of what the call would give. */
function saysNothing({ error }: Outcome): boolean {
  if (!error) return false;
  return error.code === "cancelled" || error.code === "loop_detected" || (error.retryable && error.ran === "no");
}

function noteFor(count: number, repeats: number): string {
  if (count < repeats) return "Note: you have made this same call before, with the same result.";
  return `Stop repeating this call: it has now given the same result ${count} times, and will not be run again. Try a different approach.`;
}
