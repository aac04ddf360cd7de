import { coversEveryCall } from "../../../base/paths/rule-calls.js";
import { type NameTest, namesTool } from "../../../base/rules/match.js";
import type { ToolSpec } from "../../../protocol/tool.js";
import type { Rule } from "./policy.js";

const isUnconditional = (rule: Rule): boolean =>
  typeof rule === "string" || (!rule.paths && !rule.when && !rule.command);

/** The index of the deny rule from which on every call of the tool is denied, or -1. */
export function outrightDenial(rules: readonly Rule[], tool: ToolSpec, fits: NameTest): number {
  const deniedBy = (name: string) => (rule: Rule) => isUnconditional(rule) && namesTool("deny", rule, name, fits);
  if (!coversEveryCall((name) => rules.some(deniedBy(name)), tool)) return -1;
  return rules.findIndex((_, index) => coversEveryCall((name) => rules.slice(0, index + 1).some(deniedBy(name)), tool));
}
