import { checkFlag, checkKeys } from "../base/options.js";
import { checkRuleLists, RULE_LISTS, type RuleFields } from "../base/rules/rule.js";

/** What the `when` of a listener's rule is told of a call. */
export interface ListenerRuleCall {
  conversationId: string;
  callId: string;
  name: string;
  args: Record<string, unknown>;
}

/** Picks out calls, as a rule of the server's policy does. A string is short for `{ tool }`. */
export type ListenerRule =
  | string
  | (RuleFields<ListenerRuleCall> & {
      /** Whether the call leaves the sandbox. An allow rule lets a call do that only if this is `true`. */
      unsandboxed?: boolean;
    });

/** A listener's own rules. Deny rules come first, then `plan`, ask rules, allow rules, and the trust mode. */
export interface ListenerRules {
  /** Calls that run without asking. Other calls are left to the trust mode. */
  allow?: readonly ListenerRule[];
  /** Calls that need a person's approval, in `full` too. */
  ask?: readonly ListenerRule[];
  /** Calls that never run. */
  deny?: readonly ListenerRule[];
}

export function checkRules(owner: string, rules: ListenerRules): void {
  checkKeys(owner, rules, RULE_LISTS);
  if (Array.isArray(rules) || rules instanceof Promise) {
    throw new TypeError(`${owner} must be an object with the lists allow, ask and deny.`);
  }
  checkRuleLists(owner, rules, ["unsandboxed"]);
  for (const list of RULE_LISTS) {
    for (const [index, rule] of (rules[list] ?? []).entries()) {
      if (typeof rule !== "string") checkFlag(`${owner}.${list}[${index}].unsandboxed`, rule.unsandboxed);
    }
  }
}
