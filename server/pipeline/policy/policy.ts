import { checkChoice, checkKeys, checkTrust, isText } from "../../../base/options.js";
import { checkRuleLists, type RuleFields } from "../../../base/rules/rule.js";
import type { ToolSpec } from "../../../protocol/tool.js";
import { SENSITIVITIES } from "../../../protocol/tool-schema.js";
import type { TrustMode } from "../../../protocol/trust.js";
import { EFFECTS } from "../../../protocol/trust.js";
import type { CallInfo } from "../call-info.js";

/** Picks out calls. A string is short for `{ tool }`. Everything that a rule states must hold. */
export type Rule = string | RuleFields<CallInfo>;

/** What the server holds a tool to be, whatever its client claims. Only `clearance` can be loosened. */
export type Overrule = Partial<Pick<ToolSpec, "effect" | "idempotent" | "sensitivity" | "outbound" | "clearance">>;

/** What may run. Deny rules come first, then `plan`, ask rules, allow rules, and the trust mode. */
export interface Policy {
  /** `full` by default. */
  trust?: TrustMode;
  /** Calls that run without asking. Where this is given, a call that no rule matches is denied; see `unmatched`. */
  allow?: readonly Rule[];
  /** Calls that need a person's approval, whatever `allow` says. */
  ask?: readonly Rule[];
  /** Calls that never run. */
  deny?: readonly Rule[];
  /** `trust` leaves the calls that `allow` does not match to the trust mode. */
  unmatched?: "deny" | "trust";
  /** By tool name or pattern. What tightens `write` or `edit` also holds for `patch` and `move`. */
  overrule?: Record<string, Overrule>;
  /** Tracks how secret the conversation's results have been, and guards outbound tools. */
  taint?: boolean;
  /** For unattended runs: why calls above their clearance may run without a person. Each is audited. */
  taintOverride?: string;
}

/** A policy, or a function that is asked for it for each call, and again after the call has waited. */
export type PolicySource = Policy | ((conversationId: string) => Policy | undefined);

/** Refuses a policy that would not do what its author meant. */
export function checkPolicy(policy: Policy): void {
  checkKeys("policy", policy, ["trust", "allow", "ask", "deny", "unmatched", "overrule", "taint", "taintOverride"]);
  if (policy instanceof Promise) throw new TypeError("policy: a function must return the policy, not a promise.");
  checkTrust("policy.trust", policy.trust);
  checkChoice("policy.unmatched", policy.unmatched, ["deny", "trust"]);
  checkChoice("policy.taint", policy.taint, [true, false]);
  if (policy.taintOverride !== undefined && !isText(policy.taintOverride)) {
    throw new TypeError("policy.taintOverride must say why, in words.");
  }
  checkRuleLists("policy", policy);
  for (const [pattern, overrule] of Object.entries(policy.overrule ?? {})) {
    const owner = `policy.overrule["${pattern}"]`;
    checkKeys(owner, overrule, ["effect", "idempotent", "sensitivity", "outbound", "clearance"]);
    checkChoice(`${owner}.effect`, overrule.effect, EFFECTS);
    checkChoice(`${owner}.idempotent`, overrule.idempotent, [false]);
    checkChoice(`${owner}.outbound`, overrule.outbound, [true]);
    checkChoice(`${owner}.sensitivity`, overrule.sensitivity, SENSITIVITIES);
    checkChoice(`${owner}.clearance`, overrule.clearance, SENSITIVITIES);
  }
}
