import type { Prepared } from "../../../base/approval.js";
import { unreadablePatch } from "../../../base/paths/touched-paths.js";
import { remainder } from "../../../base/rules/commands.js";
import {
  type Allowance,
  allowance,
  catches,
  type DeniedCall,
  denialText,
  type NameTest,
  namesTool,
  type RuledCall,
} from "../../../base/rules/match.js";
import type { RuleList } from "../../../base/rules/rule.js";
import type { Effect, Sensitivity, ToolSpec } from "../../../protocol/tool.js";
import { SENSITIVITIES } from "../../../protocol/tool-schema.js";
import { planRefusal, verdictFor, worstEffect } from "../../../protocol/trust.js";
import type { CallInfo } from "../call-info.js";
import type { Policy, Rule } from "./policy.js";
import { outrightDenial } from "./rules.js";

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
  call: RuledCall<CallInfo>;
  prepared: Prepared;
  taint: Sensitivity;
}

const DEFAULT_RULING: Ruling = { verdict: "allow", by: "default" };
const NOT_ALLOWED: Allowance = { index: -1 };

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
      if (!catches(each, facts.call, fits)) return [];
      return JSON.stringify([each, typeof each !== "string" && each.when && [level, index, String(each.when)]]);
    });
    return [by === "taint" ? `taint ${facts.taint}` : by, ...rules];
  });
  return [...new Set(grounds)].sort();
}

function rule(policy: Policy, facts: Facts, fits: NameTest): Ruling {
  const { call, prepared } = facts;
  const { name } = call.tool;
  const find = (list: "ask" | "deny"): Ruling | undefined => {
    const index = policy[list]?.findIndex((each) => catches(each, call, fits)) ?? -1;
    return byRule(list, policy, index, call);
  };
  const mode = policy.trust ?? "full";
  const denial = find("deny");
  if (denial) return denial;
  if (verdictFor(mode, prepared.effect) === "refuse") {
    return { verdict: "deny", by: "trust", reason: planRefusal(name, prepared.effect) };
  }

  const asking = find("ask");
  const { index, left } = asking || !policy.allow ? NOT_ALLOWED : allowance(policy.allow, call, fits);
  const { effect, caution } = remainder(prepared, left);
  const table = verdictFor(mode, effect, caution);
  const allowing = byRule("allow", policy, index, call);
  // Only a rule of the client's own can let a call leave its sandbox unasked.
  if (allowing && !(prepared.unsandboxed && table === "ask")) return allowing;
  if (!asking && !allowing && isAllowList(policy)) return withPatchProblem(notListed(name), call);
  const above = policy.taint === true && call.tool.outbound === true && rank(facts.taint) > rank(call.tool.clearance);
  if (above && !policy.taintOverride) {
    const reason = `The conversation has seen ${facts.taint} data, and "${name}" can send data out.`;
    return { verdict: "ask", by: "taint", reason };
  }
  if (asking) return asking;
  if (table === "ask") return { verdict: "ask", by: "trust" };
  if (above) return { verdict: "allow", by: "override", reason: policy.taintOverride };
  return policy.trust ? { verdict: "allow", by: "trust" } : DEFAULT_RULING;
}

/** A patch that cannot be read could touch any path. The model is told what to mend, and not only that a rule denies it. */
function withPatchProblem(denial: Ruling, { tool, args }: Facts["call"]): Ruling {
  const problem = unreadablePatch(tool, args);
  return problem ? { ...denial, reason: `The rules cannot tell which files this patch changes. ${problem}` } : denial;
}

const isAllowList = (policy: Policy): boolean => policy.allow !== undefined && policy.unmatched !== "trust";

function notListed(name: string): Ruling {
  return { verdict: "deny", by: "rule", rule: "allow", reason: `No rule allows this call of "${name}".` };
}

function byRule(list: RuleList, policy: Policy, index: number, call: DeniedCall): Ruling | undefined {
  const found = index < 0 ? undefined : policy[list]?.[index];
  if (found === undefined) return undefined;
  const { id = `${list}[${index}]`, reason } = typeof found === "string" ? {} : found;
  return { verdict: list, by: "rule", rule: id, reason: list === "deny" ? denialText(found, call) : reason };
}

/** What a grant must cover of a call that is asked about: the parts that some asking layer's allow rules leave. */
export function unallowed(layers: readonly Layer[], facts: Facts, fits: NameTest): Prepared {
  const { call, prepared } = facts;
  const lefts = layers.flatMap(({ policy }) => {
    const { verdict, by } = rule(policy, facts, fits);
    if (verdict !== "ask") return [];
    return [by === "trust" ? allowance(policy.allow ?? [], call, fits).left : undefined];
  });
  if (lefts.length === 0 || lefts.includes(undefined)) return prepared;
  return remainder(prepared, [...new Set(lefts.flatMap((left) => left ?? []))]);
}

/** The denial that every call of a tool would get, if there is one. Such a tool is not advertised. */
export function ruleOut(layers: readonly Layer[], tool: ToolSpec, fits: NameTest): Ruling | undefined {
  const names = (list: RuleList) => (each: Rule) => namesTool(list, each, tool.name, fits);
  for (const { level, policy } of layers) {
    const index = outrightDenial(policy.deny ?? [], tool, fits);
    const denial = byRule("deny", policy, index, { tool, args: undefined, parts: undefined });
    if (denial) return { ...denial, level };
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
      const isOwn = fits(pattern, claimed.name);
      // A patch or a move is no way round what is held of `write` or `edit`.
      if (!isOwn && !(claimed.changesFiles && (fits(pattern, "write") || fits(pattern, "edit")))) continue;
      const { effect = "read", idempotent, sensitivity, outbound, clearance } = overrule;
      floor = worstEffect(floor, effect);
      spec = { ...spec, effect: worstEffect(spec.effect, effect) };
      if (floor !== "read" && spec.sometimesReads) spec.sometimesReads = false;
      // A client that was wrong about the effect is not believed about repeating it either.
      if (idempotent === false || (spec.effect !== claimed.effect && spec.idempotent)) spec.idempotent = false;
      if (outbound) spec.outbound = true;
      if (rank(sensitivity) > rank(spec.sensitivity)) spec.sensitivity = sensitivity;
      if (clearance && ((isOwn && level === "server") || rank(clearance) < rank(spec.clearance)))
        spec.clearance = clearance;
    }
  }
  return { spec, floor };
}
