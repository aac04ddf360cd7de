import type { Failure } from "../../../protocol/outcome.js";
import { BoundedMap } from "../../bounded-map.js";
import type { Call } from "../../hook/call.js";
import { fail } from "../../hook/outcomes.js";
import { LONG_TTL_MS, type RecordKey, type Store } from "../../store/store.js";
import { Place } from "../batch-order.js";
import type { Stage } from "../stage.js";
import type { BudgetOptions } from "./options.js";

export const spentKey = (scope: string): RecordKey<"conversations"> => ({
  table: "conversations",
  scope,
  key: "calls",
});

/** Holds a conversation to so many calls a second, a turn and in all. The last two are kept in the store. */
export function budget(store: Store, { perSecond, perTurn, perConversation }: BudgetOptions): Stage {
  // A bucket that has rested for a second is full, and so needs no entry.
  const buckets = new BoundedMap<string, { tokens: number; at: number }>({ maxEntries: 1_000_000, maxAgeMs: 1000 });
  const batches = new WeakMap<object, number>();

  const overRate = (call: Call, rate: number): Failure | undefined => {
    const now = performance.now();
    const bucket = buckets.get(call.conversation.id);
    const tokens = bucket ? Math.min(rate, bucket.tokens + ((now - bucket.at) * rate) / 1000) : rate;
    if (tokens >= 1) return void buckets.set(call.conversation.id, { tokens: tokens - 1, at: now });
    const retryAfterMs = Math.ceil(((1 - tokens) * 1000) / rate);
    return fail(call, "rate_limited", `Too many calls (perSecond = ${rate}). Try again in ${retryAfterMs} ms.`, {
      retryAfterMs,
    });
  };

  const countInTurn = (call: Call): Promise<number> | number => {
    const { turnId } = call;
    if (turnId !== undefined)
      return store.increment({ table: "counters", scope: call.conversation.id, key: turnId }, 1);
    let outermost = call;
    while (outermost.parent) outermost = outermost.parent;
    const turn = outermost.place instanceof Place ? outermost.place.order : outermost;
    batches.set(turn, (batches.get(turn) ?? 0) + 1);
    return batches.get(turn) ?? 0;
  };

  return async (call, next) => {
    const tooFast = perSecond === undefined ? undefined : overRate(call, perSecond);
    if (tooFast) return tooFast;
    if (perTurn !== undefined && (await countInTurn(call)) > perTurn) {
      return fail(
        call,
        "limit_reached",
        `This turn has made all the calls it may (perTurn = ${perTurn}). Make fewer at a time.`,
      );
    }
    if (
      perConversation !== undefined &&
      (await store.increment(spentKey(call.conversation.id), 1, LONG_TTL_MS)) > perConversation
    ) {
      const message = `This conversation has made all the calls it may (perConversation = ${perConversation}). Finish with what you have.`;
      return fail(call, "limit_reached", message);
    }
    return next(call);
  };
}
