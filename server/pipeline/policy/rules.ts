import { pathsMayMatch, pathsSurelyMatch } from "../../../base/paths/rule-paths.js";
import type { CallInfo } from "../call-info.js";
import type { Rule } from "./policy.js";

export type RuleList = "allow" | "ask" | "deny";

/** Whether a pattern from a rule stands for a tool's canonical name. */
export type NameTest = (pattern: string, name: string) => boolean;

export function namesTool(rule: Rule, name: string, fits: NameTest): boolean {
  const patterns = typeof rule === "string" ? rule : rule.tool;
  return typeof patterns === "string" ? fits(patterns, name) : patterns.some((pattern) => fits(pattern, name));
}

export const isUnconditional = (rule: Rule): boolean => typeof rule === "string" || (!rule.paths && !rule.when);

/** Whether a rule applies to a call. Where that cannot be told, the answer is the one that does not let it pass. */
export function ruleMatches(list: RuleList, rule: Rule, call: CallInfo, fits: NameTest): boolean {
  if (!namesTool(rule, call.name, fits)) return false;
  if (typeof rule === "string") return true;
  const inDoubt = list !== "allow";
  if (rule.paths && !(inDoubt ? pathsMayMatch : pathsSurelyMatch)(rule.paths, call.args)) return false;
  if (!rule.when) return true;
  try {
    const answer: unknown = rule.when(call.args, call);
    if (answer instanceof Promise) answer.catch(() => {});
    return typeof answer === "boolean" ? answer : inDoubt;
  } catch {
    return inDoubt;
  }
}
