import { boundedCache } from "../../../base/bounded-cache.js";
import type { Failure } from "../../../protocol/outcome.js";
import type { Call } from "../../hook/call.js";
import { fail } from "../../hook/outcomes.js";
import { type RecordKey, restrictionTtlMs, type Store } from "../../store/store.js";
import { placeOf } from "../batch/stages.js";
import type { Stage } from "../stage.js";
import type { BudgetOptions } from "./options.js";

/** Rounding must not refuse a call that waited as long as it was told to. */
const WHOLE_TOKEN = 1 - 1e-9;

export const spentKey = (conversationId: string): RecordKey<"conversations"> => ({
  table: "conversations",
  scope: conversationId,
  key: "calls",
});

/** Holds a conversation to so many calls a second, a turn and in all. The last two are kept in the store. */
export function budget(store: Store, { perSecond, perTurn, perConversation }: BudgetOptions): Stage {
  // A bucket that has rested for a second is full, and so needs no entry.
  const buckets = boundedCache<string, { tokens: number; at: number }>({ maxEntries: 1_000_000, maxAgeMs: 1000 });
  const batches = new WeakMap<object, number>();

  const overRate = (call: Call, rate: number): Failure | undefined => {
    const now = performance.now();
    const bucket = buckets.get(call.conversation.id);
    const tokens = bucket ? Math.min(rate, bucket.tokens + ((now - bucket.at) * rate) / 1000) : rate;
    if (tokens >= WHOLE_TOKEN) return void buckets.set(call.conversation.id, { tokens: tokens - 1, at: now });
    const retryAfterMs = Math.ceil(((1 - tokens) * 1000) / rate);
    return fail(call, "rate_limited", `Too many calls (perSecond = ${rate}). Try again in ${retryAfterMs} ms.`, {
      retryAfterMs,
    });
  };

  const countInTurn = (call: Call): Promise<number> | number => {
    // A server tool's calls belong to the turn that called it.
    let owner = call;
    while (owner.options.turnId === undefined && owner.parent) owner = owner.parent;
    const { turnId } = owner.options;
    if (turnId !== undefined) {
      // A sub-agent names its turns itself, so its "1" is not its parent's.
      const key = JSON.stringify([owner.agent?.childId, turnId]);
      return store.increment({ table: "counters", scope: call.conversation.id, key }, 1);
    }
    const turn = placeOf(owner)?.order ?? owner;
    batches.set(turn, (batches.get(turn) ?? 0) + 1);
    return batches.get(turn) ?? 0;
  };

  return async (call, next) => {
    let refusal = perSecond === undefined ? undefined : overRate(call, perSecond);
    if (perTurn !== undefined) {
      const message = `This turn has made all the calls it may (perTurn = ${perTurn}). Make fewer at a time.`;
      refusal ??= await overLimit(call, countInTurn(call), perTurn, message);
    }
    if (perConversation !== undefined) {
      const message = `This conversation has made all the calls it may (perConversation = ${perConversation}). Finish with what you have.`;
      const key = spentKey(call.conversation.id);
      refusal ??= await overLimit(call, store.increment(key, 1, restrictionTtlMs(store)), perConversation, message);
    }
    return refusal ?? next(call);
  };
}

async function overLimit(
  call: Call,
  count: number | Promise<number>,
  limit: number,
  message: string,
): Promise<Failure | undefined> {
  const counted = await call.wait(count);
  if ("ok" in counted) return counted;
  return counted.value > limit ? fail(call, "limit_reached", message) : undefined;
}
