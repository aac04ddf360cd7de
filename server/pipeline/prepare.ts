import { type Prepared, readPreparation } from "../../base/approval.js";
import type { Failure } from "../../protocol/outcome.js";
import { isRecord } from "../../protocol/value.js";
import type { Call } from "../hook/call.js";
import type { Listener } from "../hook/listener.js";
import { fail, type Subject } from "../hook/outcomes.js";
import { auditExecutor } from "./audit.js";
import type { PipelineContext } from "./context.js";
import { prepareOnServer } from "./run-on-server.js";

/** What the executor says of a call before it runs. */
export interface Description {
  prepared: Prepared;
  /** Undefined for a server tool. */
  executor: Listener | undefined;
  /** Its own rules will put the call to a person. */
  asks: boolean;
}

/** A round trip without side effects: the call's effect, summary, preview and digest, or why it is bound to fail. */
export async function prepare(context: PipelineContext, call: Call): Promise<Description | Failure> {
  const { forwarder } = context.hub;
  const { name, effect } = call.spec;
  const executor = call.tool.local ? undefined : forwarder.route(call);
  if (executor && "ok" in executor) return executor;
  if (executor && !executor.link.handlesApprovals) return { prepared: { effect }, executor, asks: false };

  const subject: Subject = { id: call.id, name: call.name, ran: "no" };
  const errand = { subject, name, args: call.args, timeoutMs: forwarder.timeoutOf(call), purpose: "prepare" } as const;
  const outcome = await (executor ? forwarder.park(call, errand, executor) : prepareOnServer(context, call, subject));
  if (outcome.ok) {
    const asks = isRecord(outcome.output) && outcome.output.asks === true;
    return { prepared: readPreparation(outcome.output, effect), executor, asks };
  }
  auditExecutor(context, call, outcome, executor);
  // Whatever became of this round trip, the call itself has not been forwarded. `tool_error` is the tool's own word.
  const { code, message } = outcome.error;
  return fail(call, code, message, { ...outcome.error, ran: code === "tool_error" ? "yes" : "no" });
}
