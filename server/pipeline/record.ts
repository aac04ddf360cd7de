import { copyValue } from "../../base/values.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import type { Value } from "../../protocol/value.js";
import { type OpenRecord, type OutcomeRecord, openKey, outcomeKey } from "../cluster/journal/records.js";
import type { Call } from "../hook/call.js";
import { fail } from "../hook/outcomes.js";
import { changed } from "../hook/pending.js";
import type { Store } from "../store/store.js";
import type { Stage } from "./stage.js";

/** An `aroundCall` hook may give an `output` that is not data. The rest of the outcome is recorded without it. */
export function recordOf({ fingerprint }: Call, outcome: Outcome): Value {
  try {
    return copyValue({ fingerprint, outcome } satisfies OutcomeRecord);
  } catch {
    return copyValue({ fingerprint, outcome: { ...outcome, output: undefined } } satisfies OutcomeRecord);
  }
}

/** What a call gets if its turn has made it before. */
export async function recorded(store: Store, call: Call): Promise<Outcome | undefined> {
  const found = (await store.get(outcomeKey(call))) as OutcomeRecord | undefined;
  return found && (found.fingerprint === call.fingerprint ? found.outcome : changed(call));
}

/** A refusal says that the tool did not run, which only the store can confirm of a call with a `turnId`. */
export async function recall(store: Store, call: Call, refusal: Failure): Promise<Outcome> {
  try {
    const [open, outcome] = await Promise.all([
      store.durable ? store.get(openKey(call, "")) : undefined,
      recorded(store, call),
    ]);
    if (outcome || !(open as OpenRecord | undefined)?.started) return outcome ?? refusal;
  } catch {
    // Then it cannot be known.
  }
  return fail(call, refusal.error.code, refusal.error.message, { ...refusal.error, ran: "maybe" });
}

/**
 * For a store that dies with the process: with a `turnId`, a repeated dispatch gets the recorded outcome. A call for
 * which nothing was done is tried anew.
 */
export function record(store: Store): Stage {
  const run: Stage = async (call, next) => {
    const known = await recorded(store, call);
    if (known) return known;
    const outcome = await next(call);
    outcome.durationMs = performance.now() - call.startedAt;
    if (call.acted) await store.set(outcomeKey(call), recordOf(call, outcome));
    return outcome;
  };
  return (call, next) => (call.options.turnId === undefined ? next(call) : run(call, next));
}
