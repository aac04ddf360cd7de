import { type Prepared, readPreparation } from "../../../base/approval.js";
import type { Failure } from "../../../protocol/outcome.js";
import { isRecord } from "../../../protocol/value.js";
import type { Call } from "../../hook/call.js";
import type { Forwarder } from "../../hook/forwarder.js";
import type { Listener } from "../../hook/listener.js";
import { fail, type OutcomeOwner } from "../../hook/outcomes.js";
import type { Audit } from "../audit.js";
import { traceparentOf } from "../open-telemetry.js";
import type { Recorder } from "../recorder.js";
import type { ServerTools } from "../run-on-server.js";
import type { Timeouts } from "../timeouts.js";

/** What the executor says of a call before it runs. */
export interface Description {
  prepared: Prepared;
  /** Undefined for a server tool. */
  executor: Listener | undefined;
  /** The executor's own rules will put the call to a person. */
  asks: boolean;
}

interface PrepareParts {
  forwarder: Forwarder;
  recorder: Recorder;
  serverTools: ServerTools;
  timeouts: Timeouts;
  audit: Audit;
}

/** A round trip without side effects: the call's effect, summary, preview and digest, or why it is bound to fail. */
export type Prepare = (call: Call) => Promise<Description | Failure>;

export function preparer({ forwarder, recorder, serverTools, timeouts, audit }: PrepareParts): Prepare {
  return async (call) => {
    const { name, effect } = call.spec;
    const executor = call.tool.local ? undefined : forwarder.route(call);
    if (executor && "ok" in executor) return executor;
    if (executor && !executor.peer.handlesApprovals) return { prepared: { effect }, executor, asks: false };

    const owner: OutcomeOwner = { id: call.id, name: call.name, ran: "no" };
    const request = { owner, name, args: call.args, timeoutMs: timeouts.of(call), traceparent: traceparentOf(call) };
    const outcome = await (executor
      ? recorder.park(call, { ...request, purpose: "prepare" }, executor)
      : serverTools.prepare(call, owner));
    if (outcome.ok) {
      return descriptionIn(outcome.output, call, executor);
    }
    audit.noteExecutor(call, outcome, executor);
    // The call itself has not been forwarded, whatever became of this round trip. A `tool_error` ran the tool's code.
    const { code, message } = outcome.error;
    return fail(call, code, message, { ...outcome.error, ran: code === "tool_error" ? "yes" : "no" });
  };
}

export function descriptionIn(output: unknown, call: Call, executor: Listener | undefined): Description {
  const asks = isRecord(output) && output.asks === true;
  return { prepared: readPreparation(output, call.spec.effect), executor, asks };
}
