// Applies a listener's own rules to a call. Loaded on first use, since matching globs takes a library.

import type { Prepared } from "../base/approval.js";
import { touchedPaths } from "../base/paths/touched-paths.js";
import { remainder } from "../base/rules/commands.js";
import { allowance, catches, denialText, namesTool, type RuledCall } from "../base/rules/match.js";
import { matchesName } from "../base/rules/names.js";
import type { Tool, ToolSpec } from "../protocol/tool.js";
import { ToolError } from "../protocol/tool-error.js";
import { FILES, HIDES, type NamedFiles, type RuleSupport, supportOf } from "./rule-support.js";
import type { ListenerRule, ListenerRuleCall, ListenerRules } from "./rules.js";

/** What a listener's rules say of a call that they do not deny. */
export interface Ruling {
  /** Unset, the trust mode decides. */
  verdict?: "ask" | "allow";
  /** The call as the person and the tool see it. An ask rule adds a caution, so that a grant covers only this call. */
  prepared: Prepared & RuleSupport;
  /** What allow rules have left of the call, for the trust mode and grants to decide. */
  left: Prepared;
}

type Named = Awaited<ReturnType<NamedFiles>>;

const fileTool = (name: string): ToolSpec => ({ name, description: "", inputSchema: {}, effect: "read" });
const READ = fileTool("read");
const CHANGES = ["write", "edit", "delete"].map(fileTool);

const isOnPaths = (rule: ListenerRule): boolean => typeof rule !== "string" && rule.paths?.path !== undefined;
const sandboxTest = (rule: ListenerRule): boolean | undefined =>
  typeof rule === "string" ? undefined : rule.unsandboxed;

/**
 * Throws the denial of a call that is denied whatever it turns out to do. This comes before the tool's `prepare`, whose
 * errors could tell what a denied file holds.
 */
export async function screen(rules: ListenerRules, tool: Tool, info: ListenerRuleCall): Promise<RuleCheck> {
  const files = supportOf(tool)[FILES];
  const names = new Map<unknown, string[] | undefined>();
  if (files) for (const path of touchedPaths(tool, info.args)) names.set(path, await files.namesOf(path));
  const check = new RuleCheck(rules, tool, info, names);
  check.refuseIfDenied((rules.deny ?? []).filter((rule) => sandboxTest(rule) === undefined));
  return check;
}

/** Matches one call against its listener's deny, ask and allow rules. */
export class RuleCheck {
  readonly #call: RuledCall<ListenerRuleCall>;
  readonly #searches: boolean;

  constructor(
    private readonly rules: ListenerRules,
    tool: Tool,
    info: ListenerRuleCall,
    names: ReadonlyMap<unknown, string[] | undefined>,
  ) {
    const leadsTo = (path: unknown): unknown[] => names.get(path) ?? [path];
    this.#call = { tool, args: info.args, parts: [], leadsTo, info: () => ({ ...info, args: { ...info.args } }) };
    this.#searches = supportOf(tool)[FILES]?.searches === true;
  }

  refuseIfDenied(deny: readonly ListenerRule[], call = this.#call, named: Named = {}): void {
    const rule = this.#find(deny, call, named);
    if (rule !== undefined) throw new ToolError(denialText(rule, call), { code: "denied", category: "rule" });
  }

  /** Rules on the call as its tool has described it. Throws a denial. */
  async rule(prepared: Prepared, namedFiles: NamedFiles | undefined): Promise<Ruling> {
    const unsandboxed = prepared.unsandboxed === true;
    const applies = (unstated: boolean) => (rule: ListenerRule) => (sandboxTest(rule) ?? unstated) === unsandboxed;
    const allow = (this.rules.allow ?? []).filter(applies(false));
    const ask = (this.rules.ask ?? []).filter(applies(unsandboxed));
    const deny = (this.rules.deny ?? []).filter(applies(unsandboxed));
    const call = { ...this.#call, parts: prepared.parts, command: prepared.command };
    const named = namedFiles && [...ask, ...deny].some(isOnPaths) ? await namedFiles() : {};
    this.refuseIfDenied(deny, call, named);

    const asking = this.#find(ask, call, named);
    const shown = { ...prepared, ...this.#hiding(asking ? deny : [...deny, ...ask]) };
    if (asking !== undefined) {
      const reason = (typeof asking !== "string" && asking.reason) || "A rule of this client asks about it.";
      shown.caution = [reason, prepared.caution].filter(Boolean).join(" ");
      return { verdict: "ask", prepared: shown, left: shown };
    }
    const { index, left } = allowance(allow, call, matchesName, unsandboxed);
    return { verdict: index < 0 ? undefined : "allow", prepared: shown, left: remainder(prepared, left) };
  }

  /** The first rule that catches the call, or that is about a file which the call searches, names or finds in its folder. */
  #find(rules: readonly ListenerRule[], call: RuledCall<ListenerRuleCall>, named: Named) {
    const others = this.#searches ? [{ ...call, tool: READ }] : this.#asFileCalls(named);
    const catchesOther = (rule: ListenerRule) =>
      others.some((other) => catches(rule, other, matchesName)) || this.#catchesInside(rule, named);
    return rules.find((rule) => catches(rule, call, matchesName) || (isOnPaths(rule) && catchesOther(rule)));
  }

  /** A folder may move with a file that the rule covers under both names, as one on `**\/.env` does. */
  #catchesInside(rule: ListenerRule, { inside = [] }: Named): boolean {
    const own = fileTool(this.#call.tool.name);
    const tools = [own, ...(this.#call.tool.changesFiles ? [READ, ...CHANGES] : [])].filter(({ name }) =>
      namesTool("deny", rule, name, matchesName),
    );
    const covers = (path: string | undefined): boolean =>
      path !== undefined && tools.some((tool) => catches(rule, this.#onFile(tool, path), matchesName));
    return inside.some(({ from, to }) => covers(from) !== covers(to));
  }

  #asFileCalls({ read = [], changed = [] }: Named): RuledCall<ListenerRuleCall>[] {
    return [
      ...read.map((path) => this.#onFile(READ, path)),
      ...changed.flatMap((path) => CHANGES.map((tool) => this.#onFile(tool, path))),
    ];
  }

  #onFile(tool: ToolSpec, path: string): RuledCall<ListenerRuleCall> {
    const args = { ...this.#call.args, path };
    return { tool, args, parts: [], info: () => ({ ...this.#call.info(), args }) };
  }

  #hiding(rules: readonly ListenerRule[]): RuleSupport {
    const tools = this.#searches ? [READ, this.#call.tool] : [];
    const hiding = tools.flatMap((tool) =>
      rules
        .filter((rule) => isOnPaths(rule) && namesTool("deny", rule, tool.name, matchesName))
        .map((rule) => ({ tool, rule })),
    );
    if (hiding.length === 0) return {};
    return { [HIDES]: (path) => hiding.some(({ tool, rule }) => catches(rule, this.#onFile(tool, path), matchesName)) };
  }
}
