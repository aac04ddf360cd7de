import { DENIALS, type Decision, readAnswer } from "../../base/approval.js";
import { copyValue, toValue } from "../../base/values.js";
import type { ApprovalRequest, Approve } from "../../protocol/approval.js";
import type { Failure } from "../../protocol/outcome.js";
import { UNANSWERED } from "../hook/attempt.js";
import type { Call } from "../hook/call.js";
import type { Errand } from "../hook/delivery.js";
import type { Listener } from "../hook/listener.js";
import { fail } from "../hook/outcomes.js";
import { errorFields } from "../log.js";
import type { PipelineContext } from "./context.js";

/** A person's word. `by` is undefined for the server's callback. */
export interface Answered {
  decision: Decision;
  by: Listener | undefined;
}

export const canApprove = (listener: Listener): boolean => listener.approves && listener.link.can.includes("answer");

const denied = (call: Call, category: "no_approver" | "approver_failed", why = ""): Failure =>
  fail(call, "denied", `${DENIALS[category]()} ${why}`.trim(), { category });

/** Puts a request to the server's callback if there is one, or else to every listener that can answer. */
export async function askPerson(
  context: PipelineContext,
  call: Call,
  request: ApprovalRequest,
): Promise<Answered | Failure> {
  const { hub, approve } = context;
  if (!approve && !call.conversation.listeners.some(canApprove)) return denied(call, "no_approver", request.reason);
  if (call.interruption) return fail(call, call.interruption.code, call.interruption.message);
  const timeoutMs = Math.max(1, hub.forwarder.timeouts.approvalTimeoutMs - call.askedMs);
  const askedAt = performance.now();
  hub.watchers.show(call, "waiting");
  call.awaitPerson(true);
  try {
    return await (approve
      ? askCallback(context, call, approve, request, timeoutMs)
      : askListeners(context, call, request, timeoutMs));
  } finally {
    call.askedMs += performance.now() - askedAt;
    call.awaitPerson(false);
  }
}

async function askCallback(
  { hub }: PipelineContext,
  call: Call,
  approve: Approve,
  request: ApprovalRequest,
  ms: number,
): Promise<Answered | Failure> {
  const controller = new AbortController();
  try {
    const limit = { ms, expired: () => fail(call, UNANSWERED.code, UNANSWERED.message) };
    const said = await call.wait(approve(request, { signal: controller.signal }), limit);
    if ("ok" in said) {
      controller.abort();
      return said;
    }
    const decision = readAnswer(toValue(said.value, hub.limits));
    if (decision) return { decision, by: undefined };
    throw new TypeError("The answer is malformed.");
  } catch (error) {
    hub.log.error(
      { conversationId: call.conversation.id, callId: call.id, ...errorFields(error) },
      "approve failed or gave no valid answer",
    );
    return denied(call, "approver_failed");
  }
}

async function askListeners(
  { hub }: PipelineContext,
  call: Call,
  request: ApprovalRequest,
  timeoutMs: number,
): Promise<Answered | Failure> {
  const errand: Errand = {
    subject: { id: call.id, name: call.name, ran: "no" },
    name: request.name,
    args: copyValue(request),
    timeoutMs,
    purpose: "approve",
    question: {
      shownTo: canApprove,
      problemWith: (output) => (readAnswer(output) ? undefined : 'An answer is { decision: "allow" | "deny", ... }.'),
    },
  };
  const outcome = await hub.forwarder.park(call, errand);
  const decision = outcome.ok ? readAnswer(outcome.output) : undefined;
  if (decision) return { decision, by: errand.answeredBy };
  if (call.interruption) return fail(call, call.interruption.code, call.interruption.message);
  if (outcome.error?.code === UNANSWERED.code) return fail(call, UNANSWERED.code, UNANSWERED.message);
  return denied(call, outcome.error?.code === "disconnected" ? "no_approver" : "approver_failed");
}
