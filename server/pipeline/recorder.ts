import type { Failure, Outcome } from "../../protocol/outcome.js";
import type { Call } from "../hook/call.js";
import { checksumOf } from "../hook/fingerprint.js";
import type { Forwarder } from "../hook/forwarder.js";
import type { Listener } from "../hook/listener.js";
import { fail } from "../hook/outcomes.js";
import { changed } from "../hook/pending.js";
import type { ClientRequest } from "../hook/request.js";
import type { TurnMemory } from "../store/turn-memory.js";
import { after, type Stage } from "./stage.js";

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

export const turnKey = (call: Call): string => JSON.stringify([call.options.turnId, call.key]);

const checksumOfCall = ({ name, given, problem }: Call): number => checksumOf([name, given, problem?.message]);

/** For a store that dies with the process. A call for which nothing was done is not recorded, and so is tried anew. */
export function memoryRecorder(turns: TurnMemory, forwarder: Forwarder): Recorder {
  const recorded = (call: Call, key: string): Outcome | undefined => {
    const found = turns.get(call.conversation.id, key, call);
    if (!found) return undefined;
    if (found.checksum !== checksumOfCall(call)) return changed(call);
    if (found.outcome) return found.outcome;
    const ended = found.code ? `failed with ${found.code}` : "succeeded";
    const message = `This turn has already made this call, which ${ended}. It was not run again, and its result is no longer held.`;
    return fail(call, "unavailable", message, { ran: found.ran, retryable: false });
  };
  const record: Stage = (call, next) => {
    const key = turnKey(call);
    return (
      recorded(call, key) ??
      after(next(call), (outcome) => {
        outcome.durationMs = call.clock.elapsedMs;
        const subject = call.executor?.peer.subject ?? "";
        if (call.acted) turns.add(call.conversation.id, key, subject, checksumOfCall(call), outcome);
        return outcome;
      })
    );
  };
  return {
    stage: (call, next) => (call.options.turnId === undefined ? next(call) : record(call, next)),
    recall: async (call, refusal) => recorded(call, turnKey(call)) ?? refusal,
    park: (call, request, listener) => forwarder.park(call, request, listener),
  };
}
