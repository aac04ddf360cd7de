// The shape of a rule, for the server's policy and a listener's own rules alike.

import { checkFunction, checkKeys, checkString, isText } from "../options.js";

export const RULE_LISTS = ["allow", "ask", "deny"] as const;
export type RuleList = (typeof RULE_LISTS)[number];

/** Everything that a rule states must hold. `Call` is what `when` is told of the call. */
export interface RuleFields<Call> {
  /** A name, or a pattern in which `*` stands for any characters. On the server it can be an alias too. */
  tool: string | readonly string[];
  /**
   * Globs for the arguments that are paths, such as `{ path: "src/**" }`. An argument that is missing or not a
   * path never passes: it fails an allow rule, and is caught by an ask or deny rule.
   */
  paths?: Record<string, string | readonly string[]>;
  /** The leading words of a simple command, such as `git push`. Each command of a line is matched on its own. */
  command?: string | readonly string[];
  /** Any other test. If it throws or gives no boolean, the call does not pass. */
  when?(args: Record<string, unknown>, call: Call): boolean;
  /** How audit events name the rule. By default its place, such as `deny[0]`. */
  id?: string;
  /** Told to the model on a denial, and to the person on a request. */
  reason?: string;
}

/** Words are cut to this length in a command's parts, so no rule can be longer. */
export const MAX_COMMAND_CHARS = 256;

/** Refuses lists of rules that would not do what their author meant. `moreKeys` are the fields that one end adds. */
export function checkRuleLists(
  owner: string,
  lists: Partial<Record<RuleList, unknown>>,
  moreKeys: string[] = [],
): void {
  for (const list of RULE_LISTS) {
    const rules = lists[list] ?? [];
    if (!Array.isArray(rules)) throw new TypeError(`${owner}.${list} must be a list of rules.`);
    for (const [index, rule] of rules.entries()) {
      checkRule(`${owner}.${list}[${index}]`, rule, moreKeys);
      if (list !== "allow" && typeof rule !== "string") checkNoVariable(`${owner}.${list}[${index}]`, rule.paths);
    }
  }
}

function checkRule(owner: string, rule: string | RuleFields<never>, moreKeys: string[]): void {
  if (typeof rule === "string") return checkPatterns(owner, rule);
  checkKeys(owner, rule, ["tool", "paths", "command", "when", "id", "reason", ...moreKeys]);
  checkPatterns(`${owner}.tool`, rule.tool);
  checkFunction(`${owner}.when`, rule.when);
  if (rule.command !== undefined) checkCommands(`${owner}.command`, [rule.command].flat());
  if (rule.paths !== undefined && (typeof rule.paths !== "object" || Array.isArray(rule.paths))) {
    throw new TypeError(`${owner}.paths must name arguments, as in { path: "src/**" }.`);
  }
  for (const [name, globs] of Object.entries(rule.paths ?? {})) {
    if ([globs].flat().every((glob) => isText(glob) && !glob.startsWith("!"))) continue;
    throw new TypeError(`${owner}.paths.${name} must be a glob or a list of globs, none starting with "!".`);
  }
}

/** A rule on such a path would match nothing, and so stop nothing. */
function checkNoVariable(owner: string, paths: RuleFields<never>["paths"]): void {
  const globs = Object.values(paths ?? {}).flat();
  if (!globs.some((glob) => /^\$(\{(?!HOME\})|PWD\/)/.test(glob))) return;
  throw new TypeError(`${owner}.paths takes no variables but $HOME. Write each glob from the root.`);
}

function checkPatterns(owner: string, patterns: string | readonly string[]): void {
  if ([patterns].flat().every((pattern) => isText(pattern) && /^[\w*.:/-]+$/.test(pattern))) return;
  throw new TypeError(`${owner} must be a tool's name, or a pattern in which * stands for any characters.`);
}

function checkCommands(owner: string, commands: string[]): void {
  for (const command of commands.length > 0 ? commands : [""]) {
    checkString(owner, command);
    const bare = command.trim().replace(/"[^"]*"|'[^']*'/g, "x");
    if (bare !== "" && command.length <= MAX_COMMAND_CHARS && !/[*?|&;<>()$`\\\n"'“”‘’~]|^\w+=/.test(bare)) continue;
    throw new TypeError(
      `${owner} must be the leading words of one command, as in "git push", in at most ${MAX_COMMAND_CHARS} characters. Any words may follow them, so it takes no wildcards, and no variables or operators.`,
    );
  }
}
