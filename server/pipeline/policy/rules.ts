import { coversEveryCall, mayCover, surelyCovers } from "../../../base/paths/rule-calls.js";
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

const isUnconditional = (rule: Rule): boolean => typeof rule === "string" || (!rule.paths && !rule.when);

/** The index of the deny rule from which on every call of the tool is denied, or -1. */
export function outrightDenial(rules: readonly Rule[], tool: ToolSpec, fits: NameTest): number {
  const deniedBy = (name: string) => (rule: Rule) => isUnconditional(rule) && namesTool("deny", rule, name, fits);
  if (!coversEveryCall((name) => rules.some(deniedBy(name)), tool)) return -1;
  return rules.findIndex((_, index) => coversEveryCall((name) => rules.slice(0, index + 1).some(deniedBy(name)), tool));
}

/** Whether a rule applies to a call. Where that cannot be told, the answer is the one that does not let it pass. */
export function ruleMatches(list: RuleList, rule: Rule, call: RuledCall, fits: NameTest): boolean {
  const { paths, when } = typeof rule === "string" ? {} : rule;
  const inDoubt = list !== "allow";
  const holds = (args: RuledCall["args"]): boolean => {
    try {
      const info = call.info();
      const answer: unknown = when?.call(rule, args === call.args ? info.args : { ...args }, info);
      if (answer instanceof Promise) answer.catch(() => {});
      return typeof answer === "boolean" ? answer : inDoubt;
    } catch {
      return inDoubt;
    }
  };
  const pattern = { names: (name: string) => namesTool(list, rule, name, fits), paths, holds: when && holds };
  return (inDoubt ? mayCover : surelyCovers)(pattern, call.tool, call.args);
}
