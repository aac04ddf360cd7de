import type { Outcome } from "../../protocol/outcome.js";
import { sizeOf, toValue } from "../../protocol/values.js";
import { BoundedMap } from "../bounded-map.js";
import { changed } from "../hook/pending.js";
import { after, type Stage } from "./stage.js";

export type TurnRecords = BoundedMap<string, { fingerprint: string; outcome: Outcome }>;

export const createTurnRecords = (): TurnRecords =>
  new BoundedMap({ maxEntries: 100_000, maxBytes: 256 * 1024 * 1024, maxAgeMs: 24 * 3_600_000 });

const UNLIMITED = { maxMessageBytes: Infinity, maxValueBytes: Infinity, maxValueItems: Infinity, maxDepth: 2000 };
const copyOf = (outcome: Outcome): Outcome => toValue(outcome, UNLIMITED) as unknown as Outcome;

/** With a `turnId`, gives a repeated dispatch the recorded outcome. A call for which nothing was done is tried anew. */
export function record(records: TurnRecords): Stage {
  return (call, next) => {
    const { turnId } = call.options;
    if (turnId === undefined) return next(call);
    const key = JSON.stringify([call.conversation.id, turnId, call.key]);
    const recorded = records.get(key);
    if (recorded) return recorded.fingerprint === call.fingerprint ? copyOf(recorded.outcome) : changed(call);
    return after(next(call), (outcome) => {
      if (call.acted) records.set(key, { fingerprint: call.fingerprint, outcome: copyOf(outcome) }, sizeOf(outcome));
      return outcome;
    });
  };
}
