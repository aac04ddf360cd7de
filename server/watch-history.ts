import { errorFields, type Logger } from "../base/log.js";
import { copyValue, sizeOf } from "../base/values.js";
import type { Block } from "../protocol/content.js";
import type { CallError, Outcome } from "../protocol/outcome.js";
import type { Call } from "./hook/call.js";
import { textOfBlocks } from "./hook/outcomes.js";
import { type CallState, describeFinished } from "./hook/watchers.js";
import type { RecordKey, Store } from "./store/store.js";

/** Finished calls, oldest first, as `listener.history` gives them. */
export interface HistoryPage {
  calls: CallState[];
  /** The `before` of the next older page, if there is one. */
  before?: number | undefined;
  /** Whether calls before these, or among them, are no longer kept. */
  incomplete: boolean;
}

/** In the table `history`, under its number modulo the number kept. This shape is stored: add to it, never change it. */
interface HistoryRecord {
  number: number;
  call: CallState;
}

const MAX_PAGE_CALLS = 100;
const MAX_ARGS_BYTES = 32 * 1024;
const MAX_CONTENT_BYTES = 64 * 1024;

/** Keeps each conversation's latest finished calls in the store, for watchers that come later. */
export class WatchHistory {
  /** The writes that are under way, by conversation. */
  readonly #writing = new Map<string, Promise<unknown>>();

  constructor(
    private readonly store: Store,
    private readonly keep: number,
    private readonly log: Logger,
  ) {}

  /** A call does not wait for this. If the store is down, the history has a hole. */
  add(call: Call, outcome: Outcome): void {
    const { id } = call.conversation;
    const state = bounded(describeFinished(call, outcome));
    state.finishedAt = Date.now();
    const write = async (): Promise<void> => {
      const number = await this.store.increment(keyOf(id, "count"), 1);
      await this.store.set(keyOf(id, number % this.keep), copyValue({ number, call: state } satisfies HistoryRecord));
    };
    const failed = (error: unknown): void =>
      this.log.warn(
        { conversationId: id, callId: call.id, ...errorFields(error) },
        "a call is missing from the history",
      );
    const writing = Promise.all([this.#writing.get(id), write().catch(failed)]).then(() => {
      if (this.#writing.get(id) === writing) this.#writing.delete(id);
    });
    this.#writing.set(id, writing);
  }

  /** Resolves when the calls that have finished here, in one conversation or in all, are in the store. */
  written(conversationId?: string): Promise<unknown> {
    return Promise.all(
      conversationId === undefined ? [...this.#writing.values()] : [this.#writing.get(conversationId)],
    );
  }

  async page(conversationId: string, before = Infinity, limit = 50): Promise<HistoryPage> {
    await this.written(conversationId);
    const count = Number((await this.store.get(keyOf(conversationId, "count"))) ?? 0);
    const oldestKept = Math.max(1, count - this.keep + 1);
    const last = Math.min(count, Math.ceil(before) - 1);
    const first = Math.max(oldestKept, last - Math.min(Math.max(Math.floor(limit), 1), MAX_PAGE_CALLS) + 1);
    const numbers = Array.from({ length: Math.max(0, last - first + 1) }, (_, i) => first + i);
    const records = await Promise.all(
      numbers.map((number) => this.store.get(keyOf(conversationId, number % this.keep))),
    );
    const calls = (records as (HistoryRecord | undefined)[]).flatMap((record, i) =>
      record && record.number === numbers[i] ? record.call : [],
    );
    const isOldest = first <= oldestKept;
    return {
      calls,
      before: isOldest ? undefined : first,
      incomplete: calls.length < numbers.length || (isOldest && oldestKept > 1),
    };
  }
}

const keyOf = (conversationId: string, key: string | number): RecordKey<"history"> => ({
  table: "history",
  scope: conversationId,
  key: String(key),
});

/** The call with arguments and a result of a size that is fit to keep. */
function bounded(state: CallState): CallState {
  if (sizeOf(state.args) > MAX_ARGS_BYTES) state.args = undefined;
  const outcome = state.outcome as { content: Block[]; error?: CallError };
  if (outcome.error) outcome.error.message = outcome.error.message.slice(0, MAX_ARGS_BYTES).toWellFormed();
  if (sizeOf(outcome.content) <= MAX_CONTENT_BYTES) return state;
  const text = textOfBlocks(outcome.content)
    .slice(0, MAX_CONTENT_BYTES / 2)
    .toWellFormed();
  outcome.content = [
    { type: "text", text: `${text}\n[The rest of the result, and any images, are not kept in the history.]` },
  ];
  return state;
}
