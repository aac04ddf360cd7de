import { nanoid } from "nanoid";
import { callSafely } from "../base/emitter.js";
import { errorFields, type Logger } from "../base/log.js";
import { checkFunction, checkRange, isId } from "../base/options.js";
import { MAX_ID_LENGTH } from "../protocol/limits.js";
import type { Outcome } from "../protocol/outcome.js";
import type { DispatchOptions, ToolCall } from "./hook/call.js";
import { fingerprintOf } from "./hook/fingerprint.js";
import { checkDispatchOptions, DISPATCH_OPTION_KEYS } from "./hook/pending.js";
import { onAbort } from "./hook/signals.js";
import { BatchOrder, type Place } from "./pipeline/batch/order.js";

/** A call of a batch. Some models give no id, or one id twice. */
export type BatchCall = Omit<ToolCall, "id"> & { id?: string | undefined };

/** Which call of a batch something is about. */
export interface BatchPosition {
  index: number;
  callId: string;
}

/** How to dispatch a batch. `timeoutMs` is for each call; `signal` cancels them all. */
export interface BatchOptions extends Omit<DispatchOptions, "onProgress"> {
  /** How many calls may run at once: 10 by default. One that waits for a person is not counted. */
  concurrency?: number;
  /** Gets each progress update of any of the calls. */
  onProgress?(update: unknown, call: BatchPosition): void;
  /** Gets each outcome the moment it settles, which need not be in call order. */
  onOutcome?(outcome: Outcome, call: BatchPosition): void;
}

/** What a batch needs of its conversation. */
interface BatchOwner {
  dispatch(call: ToolCall, options: DispatchOptions, place: Place): Promise<Outcome>;
  isUnknownWrite(place: Place, outcome: Outcome): boolean;
  log: Logger;
}

/** One model response's calls, added as they come. They overlap only where that equals running them in order. */
export class Batch {
  readonly #order: BatchOrder;
  readonly #outcomes: Promise<Outcome>[] = [];
  readonly #ids = new Set<string>();
  readonly #options: BatchOptions;
  readonly #owner: BatchOwner;
  #tag: string | undefined;
  #ended = false;

  /** @internal */
  constructor(options: BatchOptions, owner: BatchOwner) {
    checkDispatchOptions("batch", options as DispatchOptions, [...DISPATCH_OPTION_KEYS, "concurrency", "onOutcome"]);
    checkRange("concurrency", options.concurrency, 1, Infinity);
    checkFunction("onOutcome", options.onOutcome);
    this.#order = new BatchOrder(Math.floor(options.concurrency ?? 10));
    this.#options = { ...options };
    this.#owner = owner;
  }

  /**
   * Adds a call, which starts as soon as the calls before it allow, and resolves with its outcome.
   * `own` adds a progress callback or a signal for this call alone.
   */
  add(call: BatchCall, own: Pick<DispatchOptions, "onProgress" | "signal"> = {}): Promise<Outcome> {
    if (this.#ended) throw new Error("The batch has ended, so no call can be added.");
    checkDispatchOptions("add", own, ["onProgress", "signal"]);
    const { concurrency: _, onOutcome, onProgress, ...shared } = this.#options;
    const place = this.#order.add();
    const at = { index: place.position, callId: typeof call?.id === "string" ? call.id : "" };
    const { signal, release } = either(own.signal, shared.signal);
    const options: DispatchOptions = { ...shared, signal };
    if (onProgress || own.onProgress) {
      options.onProgress = async (update) => Promise.all([own.onProgress?.(update), onProgress?.(update, at)]);
    }
    const request = { ...call, id: this.#distinctId(at), name: call?.name, args: call?.args };
    const outcome = this.#owner.dispatch(request, options, place).then((settled) => {
      release?.();
      const unknownWrite = this.#owner.isUnknownWrite(place, settled);
      // The provider pairs results with calls by the ids that it gave.
      const paired = settled.callId === at.callId ? settled : { ...settled, callId: at.callId };
      if (onOutcome)
        callSafely(
          () => onOutcome(paired, at),
          undefined,
          (error) => this.#owner.log.error(errorFields(error), "onOutcome failed"),
        );
      this.#order.finish(place, unknownWrite);
      return paired;
    });
    this.#outcomes.push(outcome);
    return outcome;
  }

  /** Says that no more calls will come, and resolves with every outcome in call order. */
  end(): Promise<Outcome[]> {
    this.#ended = true;
    return Promise.all(this.#outcomes);
  }

  /** A repeated or missing id gets one from its position, which is the same each time that its turn is dispatched. */
  #distinctId({ index, callId }: BatchPosition): string {
    const { turnId } = this.#options;
    if (isId(callId) && !this.#ids.has(callId)) {
      this.#ids.add(callId);
      return callId;
    }
    this.#tag ??= turnId === undefined ? nanoid(10) : fingerprintOf(turnId).slice(0, 10);
    return `${callId.slice(0, MAX_ID_LENGTH / 2) || "call"}~${index}.${this.#tag}`;
  }
}

/** Unlike `AbortSignal.any`, this leaves nothing behind on a signal that lives long. */
function either(a?: AbortSignal, b?: AbortSignal): { signal: AbortSignal | undefined; release?(): void } {
  if (!a || b?.aborted) return { signal: b };
  if (!b || a.aborted) return { signal: a };
  const controller = new AbortController();
  const undo = [a, b].map((signal) => onAbort(signal, () => controller.abort()));
  const release = (): void => {
    for (const step of undo) step();
  };
  return { signal: controller.signal, release };
}
