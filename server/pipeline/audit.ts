import type { Failure } from "../../protocol/outcome.js";
import type { Call } from "../hook/call.js";
import type { Listener } from "../hook/listener.js";
import { fail } from "../hook/outcomes.js";
import { type CallIdentity, identityOf } from "./call-info.js";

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

export type Verdict = Omit<DecisionEvent, keyof CallIdentity>;

interface DecisionSink {
  wants(conversationId: string, name: "decision"): boolean;
  emit(name: "decision", event: DecisionEvent): void;
}

/** Raises a `decision` event for each decision on a call. */
export class Audit {
  constructor(private readonly events: DecisionSink) {}

  wanted(call: Call): boolean {
    return this.events.wants(call.conversation.id, "decision");
  }

  note(call: Call, verdict: Verdict): void {
    if (this.wanted(call)) this.events.emit("decision", Object.assign(identityOf(call), verdict));
  }

  /** Notes a policy's denial, and makes the call's failure. */
  deny(call: Call, ruling: Verdict): Failure {
    this.note(call, ruling);
    const category = ruling.by === "trust" ? "trust_mode" : "rule";
    return fail(call, "denied", ruling.reason ?? "The call is denied.", { category });
  }

  /** Notes a client's failure if it is a decision: by its own rules, its person's refusal, or their silence. */
  noteExecutor(call: Call, { error }: Failure, executor: Listener | undefined): void {
    if (!executor || (error.code !== "denied" && error.code !== "approval_timeout")) return;
    const by = error.code === "approval_timeout" ? "nobody" : error.category === "refused" ? "person" : "client";
    this.note(call, { verdict: "deny", by, subject: executor.peer.subject, reason: error.message });
  }
}
