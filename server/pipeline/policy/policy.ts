import { checkChoice, checkFunction, checkKeys, checkTrust, isText } from "../../../base/options.js";
import type { ToolSpec } from "../../../protocol/tool.js";
import { EFFECTS, SENSITIVITIES } from "../../../protocol/tool-schema.js";
import type { TrustMode } from "../../../protocol/trust.js";
import type { CallInfo } from "../call-info.js";

/** Picks out calls. A string is short for `{ tool }`. Everything that a rule states must hold. */
export type Rule =
  | string
  | {
      /** A name or an alias, or a pattern in which `*` stands for any characters. */
      tool: string | readonly string[];
      /**
       * Globs for the arguments that are paths, such as `{ path: "src/**" }`. An argument that is missing or not a
       * path never passes: it fails an allow rule, and is caught by an ask or deny rule.
       */
      paths?: Record<string, string | readonly string[]>;
      /** Any other test. If it throws or gives no boolean, the call does not pass. */
      when?(args: Record<string, unknown>, call: CallInfo): boolean;
      /** How audit events name the rule. By default its place, such as `deny[0]`. */
      id?: string;
      /** Told to the model on a denial, and to the person on a request. */
      reason?: string;
    };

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
  /** By tool name or pattern. */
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
  for (const list of ["allow", "ask", "deny"] as const) {
    const rules = policy[list] ?? [];
    if (!Array.isArray(rules)) throw new TypeError(`policy.${list} must be a list of rules.`);
    for (const [index, rule] of rules.entries()) checkRule(`policy.${list}[${index}]`, rule);
  }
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

function checkRule(owner: string, rule: Rule): void {
  if (typeof rule === "string") return checkPatterns(owner, rule);
  checkKeys(owner, rule, ["tool", "paths", "when", "id", "reason"]);
  checkPatterns(`${owner}.tool`, rule.tool);
  checkFunction(`${owner}.when`, rule.when);
  if (rule.paths !== undefined && (typeof rule.paths !== "object" || Array.isArray(rule.paths))) {
    throw new TypeError(`${owner}.paths must name arguments, as in { path: "src/**" }.`);
  }
  for (const [name, globs] of Object.entries(rule.paths ?? {})) {
    if ([globs].flat().every((glob) => isText(glob) && !glob.startsWith("!"))) continue;
    throw new TypeError(`${owner}.paths.${name} must be a glob or a list of globs, none starting with "!".`);
  }
}

function checkPatterns(owner: string, patterns: string | readonly string[]): void {
  if ([patterns].flat().every((pattern) => isText(pattern) && /^[\w*.:/-]+$/.test(pattern))) return;
  throw new TypeError(`${owner} must be a tool's name, or a pattern in which * stands for any characters.`);
}
