import { copyValue } from "../../base/values.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import type { Value } from "../../protocol/value.js";
import type { Call } from "../hook/call.js";
import type { Forwarder } from "../hook/forwarder.js";
import type { Listener } from "../hook/listener.js";
import { fail } from "../hook/outcomes.js";
import { changed } from "../hook/pending.js";
import type { ClientRequest } from "../hook/request.js";
import type { RecordKey, Store } from "../store/store.js";
import type { Stage } from "./stage.js";

/**
 * How far a server that has since stopped had taken a call: not at all, through the guards that count calls, through
 * every check, or to a client whose reply is still to be collected.
 */
export type Progress = "new" | "counted" | "checked" | "forwarded";

/** Keeps a repeated turn from running its calls again. `memoryRecorder` and the cluster's journal implement it. */
export interface Recorder {
  /** Answers a call from its record, or lets it run and records its outcome. */
  readonly stage: Stage;
  /** The recorded outcome of a call that was refused an entry in the pending map, or else its refusal. */
  recall(call: Call, refusal: Failure): Promise<Outcome>;
  /** Parks a request, as `Forwarder.park` does. */
  park(call: Call, request: ClientRequest, listener?: Listener): Promise<Outcome>;

  // The rest is for records that outlive the process.
  progressOf?(call: Call): Progress;
  /** Resolves once it is on record that a server tool is about to run. */
  beforeServerRun?(call: Call): Promise<void> | undefined;
  /** Resolves once the arguments that a person on the executor has changed are on record. */
  argumentsEdited?(call: Call): Promise<void> | undefined;
}

/** In the table `calls`. This shape is stored: add to it, never change it. */
export interface OutcomeRecord {
  fingerprint: string;
  outcome: Outcome;
}

export const turnKey = (call: Call): string => JSON.stringify([call.options.turnId, call.key]);

export const outcomeKey = (call: Call): RecordKey => ({
  table: "calls",
  scope: call.conversation.id,
  key: turnKey(call),
});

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

/** For a store that dies with the process. A call for which nothing was done is not recorded, and so is tried anew. */
export function memoryRecorder(store: Store, forwarder: Forwarder): Recorder {
  const record: Stage = async (call, next) => {
    const known = await recorded(store, call);
    if (known) return known;
    const outcome = await next(call);
    outcome.durationMs = call.clock.elapsedMs;
    if (call.acted) await store.set(outcomeKey(call), recordOf(call, outcome));
    return outcome;
  };
  return {
    stage: (call, next) => (call.options.turnId === undefined ? next(call) : record(call, next)),
    recall: async (call, refusal) => (await recorded(store, call).catch(() => mayHaveRun(call, refusal))) ?? refusal,
    park: (call, request, listener) => forwarder.park(call, request, listener),
  };
}

/** A refusal says that the tool did not run. This is the refusal where the store cannot confirm that. */
export function mayHaveRun(call: Call, { error }: Failure): Failure {
  return fail(call, error.code, error.message, { ...error, ran: "maybe" });
}
