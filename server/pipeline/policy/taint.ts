import type { Sensitivity } from "../../../protocol/tool.js";
import type { Call } from "../../hook/call.js";
import { type RecordKey, restrictionTtlMs, type Store } from "../../store/store.js";
import type { Stage } from "../stage.js";
import type { Layer } from "./decide.js";

/** One record for each level, so that raising it needs no read and two raises cannot undo each other. */
const LEVELS = ["private", "internal"] as const;
const keyOf = (id: string, key: Sensitivity): RecordKey => ({ table: "conversations", scope: id, key });

export const tracksTaint = (layers: readonly Layer[]): boolean => layers.some(({ policy }) => policy.taint);

export async function readTaint(store: Store, conversationId: string): Promise<Sensitivity> {
  const marks = await Promise.all(LEVELS.map((level) => store.get(keyOf(conversationId, level))));
  return LEVELS[marks.findIndex((mark) => mark !== undefined)] ?? "public";
}

export async function resetTaint(store: Store, conversationId: string): Promise<void> {
  await Promise.all(LEVELS.map((level) => store.delete(keyOf(conversationId, level))));
}

/** Raises the conversation's taint before a result is let out. A failure can show data as well as a success. */
export function raiseTaint(store: Store, isTracked: (call: Call) => boolean): Stage {
  const track: Stage = async (call, next) => {
    const outcome = await next(call);
    const { sensitivity = "public" } = call.spec;
    if (outcome.error?.ran !== "no")
      await store.set(keyOf(call.conversation.id, sensitivity), true, restrictionTtlMs(store));
    return outcome;
  };
  return (call, next) => {
    const secret = (call.spec.sensitivity ?? "public") !== "public";
    return secret && isTracked(call) ? track(call, next) : next(call);
  };
}
