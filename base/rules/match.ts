// Matches rules against a call, for the server's policy and a listener's own rules alike.

import type { CommandPart, ToolSpec } from "../../protocol/tool.js";
import { type CallPattern, mayCover, surelyCovers } from "../paths/rule-calls.js";
import { unreadablePatch } from "../paths/touched-paths.js";
import { mayRun, partsLeft } from "./commands.js";
import type { RuleFields, RuleList } from "./rule.js";

type Args = Record<string, unknown>;
type Info = { args: Args };
type Rule<Call> = string | RuleFields<Call>;

/** Whether a pattern from a rule stands for a tool's canonical name. */
export type NameTest = (pattern: string, name: string) => boolean;

/** The call that rules are matched against. */
export interface RuledCall<Call extends Info> {
  readonly tool: ToolSpec;
  readonly args: Readonly<Args>;
  /** What its command line does, if its tool has said so. */
  readonly parts: readonly CommandPart[] | undefined;
  /** The shell text that it runs or types, if its tool has said so. */
  readonly command?: string | undefined;
  readonly leadsTo?: CallPattern["leadsTo"];
  /** The call as a rule's `when` is given it, with a copy of the arguments. */
  info(): Call;
}

const fieldsOf = <Call>(rule: Rule<Call>): RuleFields<Call> => (typeof rule === "string" ? { tool: rule } : rule);

/** An ask or deny rule also covers a name in another letter case: `Read` was surely meant for `read`. */
export function namesTool<Call>(list: RuleList, rule: Rule<Call>, name: string, fits: NameTest): boolean {
  const patterns = typeof rule === "string" ? rule : rule.tool;
  const covers = (pattern: string): boolean =>
    fits(pattern, name) || (list !== "allow" && fits(pattern.toLowerCase(), name.toLowerCase()));
  return typeof patterns === "string" ? covers(patterns) : patterns.some(covers);
}

/** Whether an ask or deny rule applies to a call. Where that cannot be told, it does. */
export function catches<Call extends Info>(rule: Rule<Call>, call: RuledCall<Call>, fits: NameTest): boolean {
  const { command } = fieldsOf(rule);
  const pattern = patternOf("deny", rule, call, fits);
  const { tool, args, parts } = call;
  if (command !== undefined && !(parts ? [command].flat().some((each) => mayRun(each, parts)) : hasCommand(call)))
    return false;
  return mayCover(pattern, tool, args) || (tool.name === "task_input" && coversTyping(pattern, call));
}

/** What is typed into a task may reach a shell, so a rule on `bash` covers it. `when` gets the line as its `command`. */
function coversTyping({ names, holds }: CallPattern, { tool, args, parts, command }: RuledCall<Info>): boolean {
  if (!tool.prepares || !names("bash")) return false;
  // Only the client knows the unfinished line that the text continues. Empty `parts` ask for the best case.
  if (holds && command === undefined) return parts === undefined;
  return holds?.({ ...args, command }) ?? true;
}

const hasCommand = ({ tool, args }: RuledCall<Info>): boolean =>
  typeof args.command === "string" || tool.name === "task_input";

/** What a list of allow rules says of a call. */
export interface Allowance {
  /** The index of a rule by which the whole call is allowed, or -1. */
  index: number;
  /** If rules with a `command` apply: the parts that they leave to the trust mode and to grants. */
  left?: CommandPart[];
}

/** With `readersToo`, rules with a `command` must also cover the programs that only read. */
export function allowance<Call extends Info>(
  rules: readonly Rule<Call>[],
  call: RuledCall<Call>,
  fits: NameTest,
  readersToo = false,
): Allowance {
  const commands: string[] = [];
  let first = -1;
  for (const [index, rule] of rules.entries()) {
    if (!surelyCovers(patternOf("allow", rule, call, fits), call.tool, call.args)) continue;
    const { command } = fieldsOf(rule);
    if (command === undefined) return { index };
    commands.push(...[command].flat());
    const isUsed = call.parts && partsLeft([command].flat(), call.parts, true).length < call.parts.length;
    if (first < 0 || isUsed) first = index;
  }
  if (first < 0 || !call.parts) return { index: -1 };
  const left = partsLeft(commands, call.parts, readersToo);
  return { index: left.length === 0 ? first : -1, left };
}

/** A call that a rule denies. `args` is undefined where the rule denies every call of the tool. */
export type DeniedCall = Pick<RuledCall<Info>, "tool" | "parts"> & { args: Readonly<Args> | undefined };

/** What the model is told of a deny rule. If the rule holds only for want of knowledge, it is told what to mend. */
export function denialText<Call>(rule: Rule<Call>, call: DeniedCall): string {
  const { reason, command } = fieldsOf(rule);
  const problem = call.args && unreadablePatch(call.tool, call.args);
  if (problem) return `The rules cannot tell which files this patch changes. ${problem}`;
  const doubt = command !== undefined && commandDoubt([command].flat(), call.parts);
  return [`A rule denies this call of "${call.tool.name}".`, reason, doubt].filter(Boolean).join(" ");
}

function commandDoubt(commands: string[], parts: readonly CommandPart[] | undefined): string {
  if (!parts) return "The rule is about commands, and this tool does not say what it runs. Its client may be too old.";
  const known = parts.map((part) => ({ ...part, words: part.words.map((word) => word ?? "") }));
  const sure = commands.find((command) => mayRun(command, known));
  if (sure !== undefined) return `It would run ${JSON.stringify(sure)}.`;
  const feared = JSON.stringify(commands.find((command) => mayRun(command, parts)));
  return `It may run ${feared}, since part of it cannot be read beforehand. Write the command out in plain words.`;
}

function patternOf<Call extends Info>(
  list: RuleList,
  rule: Rule<Call>,
  call: RuledCall<Call>,
  fits: NameTest,
): CallPattern {
  const { paths, when } = fieldsOf(rule);
  const inDoubt = list !== "allow";
  const holds = (args: Readonly<Args>): boolean => {
    try {
      const info = call.info();
      const answer: unknown = when?.call(rule, args === call.args ? info.args : { ...args }, info);
      if (answer instanceof Promise) answer.catch(() => {});
      return typeof answer === "boolean" ? answer : inDoubt;
    } catch {
      return inDoubt;
    }
  };
  return { names: (name) => namesTool(list, rule, name, fits), paths, holds: when && holds, leadsTo: call.leadsTo };
}
