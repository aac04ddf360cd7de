import type { Prepared } from "../../../base/approval.js";
import { unreadablePatch } from "../../../base/paths/touched-paths.js";
import type { Effect, Sensitivity, ToolSpec } from "../../../protocol/tool.js";
import { SENSITIVITIES } from "../../../protocol/tool-schema.js";
import { planRefusal, verdictFor, worstEffect } from "../../../protocol/trust.js";
import type { Policy, Rule } from "./policy.js";
import { type NameTest, namesTool, outrightDenial, type RuledCall, type RuleList, ruleMatches } from "./rules.js";

/** One policy, and whose it is. */
export interface Layer {
  level: "server" | "conversation" | "child";
  policy: Policy;
}

/** What the policies say of a call, and which of them said it. */
export interface Ruling {
  verdict: "allow" | "ask" | "deny";
  by: "default" | "rule" | "trust" | "taint" | "override";
  level?: Layer["level"];
  rule?: string;
  reason?: string;
}

/** What a decision goes by, besides the policies. */
export interface Facts {
  call: RuledCall;
  prepared: Prepared;
  taint: Sensitivity;
}

const DEFAULT_RULING: Ruling = { verdict: "allow", by: "default" };

const rank = (level: Sensitivity | undefined): number => SENSITIVITIES.indexOf(level ?? "public");
const VERDICT_WEIGHT = { allow: 0, ask: 4, deny: 8 };
const CAUSE_WEIGHT = { default: 0, trust: 1, rule: 2, override: 3, taint: 3 };
const weight = ({ verdict, by }: Ruling): number => VERDICT_WEIGHT[verdict] + CAUSE_WEIGHT[by];

/** The strictest of the layers' rulings, so that a layer can only tighten those above it. */
export function decide(layers: readonly Layer[], facts: Facts, fits: NameTest): Ruling {
  let strictest = DEFAULT_RULING;
  for (const { level, policy } of layers) {
    const ruling = rule(policy, facts, fits);
    if (weight(ruling) > weight(strictest)) strictest = Object.assign(ruling, { level });
  }
  return strictest;
}

/**
 * Every reason why the layers would ask about a call, since a ruling names only the strictest. A rule is identified by
 * its content. One with a `when` is also identified by its place, since two functions may have the same source text.
 */
export function groundsFor(layers: readonly Layer[], facts: Facts, fits: NameTest): string[] {
  const grounds = layers.flatMap(({ level, policy }) => {
    const { verdict, by } = rule(policy, facts, fits);
    if (verdict !== "ask") return [];
    const rules = (policy.ask ?? []).flatMap((each, index) => {
      if (!ruleMatches("ask", each, facts.call, fits)) return [];
      return JSON.stringify([each, typeof each !== "string" && each.when && [level, index, String(each.when)]]);
    });
    return [by === "taint" ? `taint ${facts.taint}` : by, ...rules];
  });
  return [...new Set(grounds)].sort();
}

function rule(policy: Policy, facts: Facts, fits: NameTest): Ruling {
  const { call, prepared } = facts;
  const find = (list: RuleList): Ruling | undefined => {
    const rules = policy[list];
    const index = rules?.findIndex((each) => ruleMatches(list, each, call, fits)) ?? -1;
    const found = index < 0 ? undefined : rules?.[index];
    return found === undefined ? undefined : byRule(list, found, index, call.name);
  };
  const table = verdictFor(policy.trust ?? "full", prepared.effect, prepared.caution);
  const denial = find("deny");
  if (denial) return withPatchProblem(denial, call);
  if (table === "refuse") return { verdict: "deny", by: "trust", reason: planRefusal(call.name, prepared.effect) };

  const asking = find("ask");
  const allowing = asking ? undefined : find("allow");
  if (allowing) return allowing;
  if (!asking && isAllowList(policy)) return withPatchProblem(notListed(call.name), call);
  const above = policy.taint === true && call.tool.outbound === true && rank(facts.taint) > rank(call.tool.clearance);
  if (above && !policy.taintOverride) {
    const reason = `The conversation has seen ${facts.taint} data, and "${call.name}" can send data out.`;
    return { verdict: "ask", by: "taint", reason };
  }
  if (asking) return asking;
  if (table === "ask") return { verdict: "ask", by: "trust" };
  if (above) return { verdict: "allow", by: "override", reason: policy.taintOverride };
  return policy.trust ? { verdict: "allow", by: "trust" } : DEFAULT_RULING;
}

/** A patch that cannot be read could touch any path. The model is told what to mend, and not only that a rule denies it. */
function withPatchProblem(denial: Ruling, { tool, args }: RuledCall): Ruling {
  const problem = unreadablePatch(tool, args);
  return problem ? { ...denial, reason: `The rules cannot tell which files this patch changes. ${problem}` } : denial;
}

const isAllowList = (policy: Policy): boolean => policy.allow !== undefined && policy.unmatched !== "trust";

function notListed(name: string): Ruling {
  return { verdict: "deny", by: "rule", rule: "allow", reason: `No rule allows this call of "${name}".` };
}

function byRule(list: RuleList, found: Rule, index: number, name: string): Ruling {
  const { id = `${list}[${index}]`, reason } = typeof found === "string" ? {} : found;
  const why = list === "deny" ? `A rule denies this call of "${name}".${reason ? ` ${reason}` : ""}` : reason;
  return { verdict: list, by: "rule", rule: id, reason: why };
}

/** The denial that every call of a tool would get, if there is one. Such a tool is not advertised. */
export function ruleOut(layers: readonly Layer[], tool: ToolSpec, fits: NameTest): Ruling | undefined {
  const names = (list: RuleList) => (each: Rule) => namesTool(list, each, tool.name, fits);
  for (const { level, policy } of layers) {
    const index = outrightDenial(policy.deny ?? [], tool, fits);
    const denial = index < 0 ? undefined : policy.deny?.[index];
    if (denial !== undefined) return { ...byRule("deny", denial, index, tool.name), level };
    if (policy.trust === "plan" && tool.effect !== "read" && !(tool.prepares && tool.sometimesReads)) {
      return { verdict: "deny", by: "trust", level, reason: planRefusal(tool.name, tool.effect) };
    }
    if (isAllowList(policy) && !policy.allow?.some(names("allow")) && !policy.ask?.some(names("allow"))) {
      return { ...notListed(tool.name), level };
    }
  }
  return undefined;
}

/** A tool as the policies hold it to be, and the least effect that any call of it is taken to have. */
export function overruled(
  layers: readonly Layer[],
  claimed: ToolSpec,
  fits: NameTest,
): { spec: ToolSpec; floor: Effect } {
  let spec = claimed;
  let floor: Effect = "read";
  for (const { level, policy } of layers) {
    if (!policy.overrule) continue;
    for (const [pattern, overrule] of Object.entries(policy.overrule)) {
      if (!fits(pattern, claimed.name)) continue;
      const { effect = "read", idempotent, sensitivity, outbound, clearance } = overrule;
      floor = worstEffect(floor, effect);
      spec = { ...spec, effect: worstEffect(spec.effect, effect) };
      if (floor !== "read" && spec.sometimesReads) spec.sometimesReads = false;
      // A client that was wrong about the effect is not believed about repeating it either.
      if (idempotent === false || (spec.effect !== claimed.effect && spec.idempotent)) spec.idempotent = false;
      if (outbound) spec.outbound = true;
      if (rank(sensitivity) > rank(spec.sensitivity)) spec.sensitivity = sensitivity;
      if (clearance && (level === "server" || rank(clearance) < rank(spec.clearance))) spec.clearance = clearance;
    }
  }
  return { spec, floor };
}
