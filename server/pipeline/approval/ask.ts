import { DENIALS, type Decision, readAnswer, sendable } from "../../../base/approval.js";
import { errorFields, type Logger } from "../../../base/log.js";
import { copyValue, toValue } from "../../../base/values.js";
import type { ApprovalRequest, Approve } from "../../../protocol/approval.js";
import type { Limits } from "../../../protocol/limits.js";
import type { Failure } from "../../../protocol/outcome.js";
import type { Call } from "../../hook/call.js";
import type { Question } from "../../hook/delivery.js";
import { canApprove, type Listener } from "../../hook/listener.js";
import { fail } from "../../hook/outcomes.js";
import { type ClientRequest, UNANSWERED } from "../../hook/request.js";
import type { Watchers } from "../../hook/watchers.js";
import type { Absence } from "../absence.js";
import { traceparentOf } from "../open-telemetry.js";
import type { Recorder } from "../recorder.js";
import type { Timeouts } from "../timeouts.js";

/** A person's answer. `by` is undefined for the server's `approve` callback. */
export interface Answered {
  decision: Decision;
  by: Listener | undefined;
}

interface AskerParts {
  /** Asks in place of the listeners. */
  approve: Approve | undefined;
  recorder: Recorder;
  absence: Absence;
  watchers: Watchers;
  timeouts: Timeouts;
  limits: Limits;
  log: Logger;
}

/** How long each call has waited for approvals. `approvalTimeoutMs` bounds the sum. */
const askedMs = new WeakMap<Call, number>();

export const wasPersonAsked = (call: Call): boolean => askedMs.has(call);

/** Puts requests for approval to people. */
export class Asker {
  constructor(private readonly parts: AskerParts) {}

  /** Whether a yes from this listener's person counts for the server's policy. */
  speaksForServer(listener: Listener): boolean {
    return canApprove(listener) && !this.parts.approve;
  }

  timeLeft(call: Call): number {
    return Math.max(1, this.parts.timeouts.approvalTimeoutMs - (askedMs.get(call) ?? 0));
  }

  waited(call: Call, ms: number): void {
    askedMs.set(call, (askedMs.get(call) ?? 0) + ms);
  }

  /** Asks the server's callback if there is one, or else every listener that can answer, once there is one. */
  async ask(call: Call, request: ApprovalRequest, describedBy: Listener | undefined): Promise<Answered | Failure> {
    const { approve, absence } = this.parts;
    const send = (): Promise<Answered | Failure> => this.#ask(call, request, describedBy);
    if (approve) return send();
    const wasLost = (answer: Answered | Failure): boolean => "ok" in answer && answer.error.category === "no_approver";
    return absence.persist(call, () => absence.awaitApprover(call, request), send, wasLost);
  }

  async #ask(call: Call, request: ApprovalRequest, describedBy: Listener | undefined): Promise<Answered | Failure> {
    const { approve, watchers } = this.parts;
    if (!approve && !call.conversation.listeners.some(canApprove)) return denied(call, "no_approver", request.reason);
    if (call.interruption) return fail(call, call.interruption.code, call.interruption.message);
    const askedAt = performance.now();
    watchers.show(call, "waiting", undefined, { askedOn: approve ? "server" : "listeners" });
    call.awaitPerson(true);
    try {
      return await (approve
        ? this.#askCallback(call, approve, request)
        : this.#askListeners(call, request, describedBy));
    } finally {
      this.waited(call, performance.now() - askedAt);
      call.awaitPerson(false);
    }
  }

  async #askCallback(call: Call, approve: Approve, request: ApprovalRequest): Promise<Answered | Failure> {
    const controller = new AbortController();
    try {
      const limit = { ms: this.timeLeft(call), expired: () => fail(call, UNANSWERED.code, UNANSWERED.message) };
      const said = await call.wait(approve(request, { signal: controller.signal }), limit);
      if ("ok" in said) {
        controller.abort();
        return said;
      }
      const decision = readAnswer(toValue(said.value, this.parts.limits));
      if (decision) return { decision, by: undefined };
      throw new TypeError("The answer is malformed.");
    } catch (error) {
      const fields = { conversationId: call.conversation.id, callId: call.id, ...errorFields(error) };
      this.parts.log.error(fields, "approve failed or gave no valid answer");
      return denied(call, "approver_failed");
    }
  }

  async #askListeners(
    call: Call,
    approval: ApprovalRequest,
    describedBy: Listener | undefined,
  ): Promise<Answered | Failure> {
    const request: ClientRequest = {
      owner: { id: call.id, name: call.name, ran: "no" },
      name: approval.name,
      args: copyValue(sendable(approval, this.parts.limits)),
      timeoutMs: this.timeLeft(call),
      traceparent: traceparentOf(call),
      purpose: "approve",
      question: APPROVAL,
      describedBy,
    };
    const outcome = await this.parts.recorder.park(call, request);
    const decision = outcome.ok ? readAnswer(outcome.output) : undefined;
    if (decision) return { decision, by: request.answeredBy };
    if (call.interruption) return fail(call, call.interruption.code, call.interruption.message);
    if (outcome.error?.code === UNANSWERED.code) return fail(call, UNANSWERED.code, UNANSWERED.message);
    return denied(call, outcome.error?.code === "disconnected" ? "no_approver" : "approver_failed");
  }
}

const APPROVAL: Question = {
  shownTo: canApprove,
  problemWith: (output) => (readAnswer(output) ? undefined : 'An answer is { decision: "allow" | "deny", ... }.'),
};

const denied = (call: Call, category: "no_approver" | "approver_failed", why = ""): Failure =>
  fail(call, "denied", `${DENIALS[category]()} ${why}`.trim(), { category });
