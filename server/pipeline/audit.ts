import type { Failure } from "../../protocol/outcome.js";
import type { Call } from "../hook/call.js";
import type { Listener } from "../hook/listener.js";
import { type CallIdentity, identityOf } from "./call-info.js";
import type { PipelineContext } from "./context.js";

/** One decision on one call. A call that is asked about has two: `ask`, then the answer. */
export interface DecisionEvent extends CallIdentity {
  verdict: "allow" | "ask" | "deny";
  /** `client` is the executor's own rules, and `nobody` is an approval that no person answered. */
  by: "default" | "rule" | "trust" | "taint" | "override" | "hook" | "grant" | "person" | "client" | "nobody";
  /** Whose policy decided. */
  level?: "server" | "conversation" | "child";
  /** The rule's `id` or place, or the hook's `name`. */
  rule?: string;
  /** Who answered, for a listener. */
  subject?: string;
  reason?: string;
}

export function audit(
  { events }: PipelineContext,
  call: Call,
  decision: Omit<DecisionEvent, keyof CallIdentity>,
): void {
  if (events.wants(call.conversation.id, "decision")) events.emit("decision", { ...identityOf(call), ...decision });
}

/** Audits a client's failure if it is a decision: its own rules, its person's refusal, or their silence. */
export function auditExecutor(
  context: PipelineContext,
  call: Call,
  { error }: Failure,
  executor: Listener | undefined,
): void {
  if (!executor || (error.code !== "denied" && error.code !== "approval_timeout")) return;
  const by = error.code === "approval_timeout" ? "nobody" : error.category === "refused" ? "person" : "client";
  audit(context, call, { verdict: "deny", by, subject: executor.link.subject, reason: error.message });
}
