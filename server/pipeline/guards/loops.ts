import type { Outcome } from "../../../protocol/outcome.js";
import { copyValue, sizeOf } from "../../../protocol/values.js";
import { BoundedMap } from "../../bounded-map.js";
import { type Call, fingerprintOf } from "../../hook/call.js";
import { fail } from "../../hook/outcomes.js";
import type { Settings } from "../settings.js";
import type { Stage } from "../stage.js";
import type { LoopOptions } from "./options.js";

interface Streak {
  result: string;
  count: number;
}

/** What is remembered of one conversation, its sub-agents included: a write by any of them is news to all. */
interface Memory {
  streaks: BoundedMap<string, Streak>;
  running: Map<string, Promise<unknown>>;
}

const STREAKS_PER_CONVERSATION = 256;
const REUSABLE = { maxEntries: 10_000, maxBytes: 64 * 1024 * 1024 };

/** Counts calls with the same tool, arguments and result. It warns, and then it refuses. */
export class Loops {
  readonly #conversations: BoundedMap<string, Memory>;
  /** Reads that are about to be refused. */
  readonly #reusable: BoundedMap<string, Outcome>;
  readonly #keys = new WeakMap<Call, string>();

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
    if (call.parent) return next(call);
    const { conversation, scope, problem } = call;
    const key = fingerprintOf([
      conversation.id,
      scope?.childId,
      this.settings.canonical(call.name),
      call.args,
      problem?.message,
    ]);
    this.#keys.set(call, key);
    const outcome = await next(call);
    const { error } = outcome;
    // These say nothing of what the call would give.
    const passing =
      error &&
      (error.code === "cancelled" || error.code === "loop_detected" || (error.retryable && error.ran === "no"));
    if (passing || call.reused || call.spec?.poller) return outcome;

    const { streaks } = this.#memory(call);
    const result = fingerprintOf([error?.code, error?.message, outcome.output, outcome.content]);
    const before = streaks.get(key);
    const count = before?.result === result ? before.count + 1 : 1;
    if (outcome.ok && (call.terms?.effect ?? call.spec.effect) !== "read") streaks.clear();
    if (count > this.options.repeats && error?.ran === "no") return this.#refuse(call);
    streaks.set(key, { result, count });
    if (count > 1) call.notes = [...(call.notes ?? []), noteFor(count, this.options.repeats)];
    return outcome;
  };

  /** Late on the way, when a batch's earlier writes have had their chance to reset the count. */
  readonly stop: Stage = async (call, next) => {
    const key = this.#keys.get(call);
    if (key === undefined || call.spec.poller) return next(call);
    const { streaks, running } = this.#memory(call);
    // The same read many times over in one batch is a loop too.
    for (let twin = call.place && running.get(key); twin; twin = running.get(key)) {
      const waited = await call.wait(twin);
      if ("ok" in waited) return waited;
    }
    const count = streaks.get(key)?.count ?? 0;
    if (count >= this.options.repeats) return this.#reuse(call, key) ?? this.#refuse(call);
    if (call.place) {
      // The call has no promise of its outcome until its dispatch has returned.
      const done = Promise.resolve().then(() => call.outcome);
      running.set(
        key,
        done.finally(() => running.delete(key)),
      );
    }
    const outcome = await next(call);
    const keep =
      this.options.reuseReads && outcome.ok && call.spec.effect === "read" && count + 1 >= this.options.repeats;
    if (keep) this.#reusable.set(key, copyValue(outcome) as unknown as Outcome, sizeOf(outcome));
    else this.#reusable.delete(key);
    return outcome;
  };

  forget(conversationId: string): void {
    this.#conversations.delete(conversationId);
  }

  #memory({ conversation }: Call): Memory {
    const memory = this.#conversations.get(conversation.id) ?? {
      streaks: new BoundedMap<string, Streak>({
        maxEntries: STREAKS_PER_CONVERSATION,
        maxAgeMs: this.options.windowMs,
      }),
      running: new Map(),
    };
    this.#conversations.set(conversation.id, memory);
    return memory;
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

function noteFor(count: number, repeats: number): string {
  if (count < repeats) return "Note: you have made this same call before, with the same result.";
  return `Stop repeating this call: it has now given the same result ${count} times, and will not be run again. Try a different approach.`;
}
