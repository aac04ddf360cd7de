import { pathsMayMatch, pathsSurelyMatch } from "../../../base/paths/rule-paths.js";
import type { ToolSpec } from "../../../protocol/tool.js";
import type { CallInfo } from "../call-info.js";
import type { Rule } from "./policy.js";

export type RuleList = "allow" | "ask" | "deny";

/** Whether a pattern from a rule stands for a tool's canonical name. */
export type NameTest = (pattern: string, name: string) => boolean;

/** The call that rules are matched against. */
export interface RuledCall {
  readonly name: string;
  readonly args: Readonly<Record<string, unknown>>;
  readonly tool: ToolSpec;
  /** The call as a rule's `when` is given it, with a copy of the arguments. */
  info(): CallInfo;
}

/** An ask or deny rule also covers a name in another letter case: `Read` was surely meant for `read`. */
export function namesTool(list: RuleList, rule: Rule, name: string, fits: NameTest): boolean {
  const patterns = typeof rule === "string" ? rule : rule.tool;
  const covers = (pattern: string): boolean =>
    fits(pattern, name) || (list !== "allow" && fits(pattern.toLowerCase(), name.toLowerCase()));
  return typeof patterns === "string" ? covers(patterns) : patterns.some(covers);
}

export const isUnconditional = (rule: Rule): boolean => typeof rule === "string" || (!rule.paths && !rule.when);

/** Whether a rule applies to a call. Where that cannot be told, the answer is the one that does not let it pass. */
export function ruleMatches(list: RuleList, rule: Rule, call: RuledCall, fits: NameTest): boolean {
  if (!namesTool(list, rule, call.name, fits)) return false;
  if (typeof rule === "string") return true;
  const inDoubt = list !== "allow";
  if (rule.paths && !(inDoubt ? pathsMayMatch : pathsSurelyMatch)(rule.paths, call.args)) return false;
  if (!rule.when) return true;
  try {
    const info = call.info();
    const answer: unknown = rule.when(info.args, info);
    if (answer instanceof Promise) answer.catch(() => {});
    return typeof answer === "boolean" ? answer : inDoubt;
  } catch {
    return inDoubt;
  }
}
