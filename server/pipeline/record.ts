import type { Outcome } from "../../protocol/outcome.js";
import type { Value } from "../../protocol/values.js";
import type { Call } from "../hook/call.js";
import { changed } from "../hook/pending.js";
import type { RecordKey } from "../store/store.js";
import type { PipelineContext } from "./context.js";
import type { Stage } from "./stage.js";

interface CallRecord {
  fingerprint: string;
  outcome: Outcome;
}

function keyOf(call: Call): RecordKey {
  return { table: "calls", scope: call.conversation.id, key: JSON.stringify([call.options.turnId, call.key]) };
}

/** What a call gets if its turn has made it before. */
export async function recall({ store }: PipelineContext, call: Call): Promise<Outcome | undefined> {
  const recorded = (await store.get(keyOf(call))) as CallRecord | undefined;
  return recorded && (recorded.fingerprint === call.fingerprint ? recorded.outcome : changed(call));
}

/** With a `turnId`, gives a repeated dispatch the recorded outcome. A call for which nothing was done is tried anew. */
export function record(context: PipelineContext): Stage {
  const run: Stage = async (call, next) => {
    const recorded = await recall(context, call);
    if (recorded) return recorded;
    const outcome = await next(call);
    if (call.acted)
      await context.store.set(keyOf(call), { fingerprint: call.fingerprint, outcome } as unknown as Value);
    return outcome;
  };
  return (call, next) => (call.options.turnId === undefined ? next(call) : run(call, next));
}
