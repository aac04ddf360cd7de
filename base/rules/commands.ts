// Matches a rule's `command` against the parts of a command line. An allow rule holds only if it surely matches, and an
// ask or deny rule holds unless it surely does not.

import type { CommandPart } from "../../protocol/tool.js";
import { worstEffect } from "../../protocol/trust.js";
import type { Prepared } from "../approval.js";

type Words = CommandPart["words"];

const WORD = /"([^"]*)"|'([^']*)'|([^\s"']+)/g;

/** The words of a rule's `command`. Quotes keep a word with spaces together. */
const wordsOf = (command: string): string[] =>
  (command.match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? []).map((word) => word.replace(WORD, "$1$2$3"));

/** The parts that none of the allowed commands covers. Unless `readersToo`, a program that only reads needs no rule. */
export function partsLeft(
  allowed: readonly string[],
  parts: readonly CommandPart[],
  readersToo = false,
): CommandPart[] {
  const starts = allowed.map(wordsOf);
  const covered: boolean[] = [];
  for (const { words, startedBy } of parts) {
    const begins = (start: string[]): boolean => start.every((word, index) => words[index] === word);
    covered.push(starts.some(begins) || (startedBy !== undefined && covered[startedBy] === true));
  }
  const isReader = ({ words, effect }: CommandPart): boolean => !readersToo && effect === "read" && words.length > 0;
  return parts.filter((part, index) => !covered[index] && !isReader(part));
}

/** A call as the trust mode and grants judge it, once allow rules have covered all but the parts `left`. */
export function remainder(prepared: Prepared, left: CommandPart[] | undefined): Prepared {
  if (!left || prepared.unsandboxed) return prepared;
  const effect = left.map((part) => part.effect).reduce(worstEffect, "read");
  // A grant for a change that has no kind would cover every other such change.
  if (effect === "write" && left.some((part) => part.effect === "write" && !part.kind)) return prepared;
  return { ...prepared, parts: left, effect };
}

/** Whether some part may be this command, in any spelling. */
export function mayRun(command: string, parts: readonly CommandPart[]): boolean {
  const words = wordsOf(command);
  const given = parts.flatMap((part) => withScript(part.words));
  // A rule on `python -m pip` names no script.
  const wanted = isFlag(words[1]) ? [words] : withScript(words);
  return wanted.some((rule) => given.some((each) => mayBe(rule, each)));
}

const INTERPRETER = /^(\.|source|(ba|da|z|k)?sh|node|python[\d.]*|ruby|perl)$/;

/** The words, and for `bash deploy.sh now` also `deploy.sh now`, which runs the same. */
function withScript<Word extends string | null>(words: readonly Word[]): (readonly Word[])[] {
  const at = words.findIndex((word, index) => index > 0 && !isFlag(word));
  const isInline = words.slice(1, at).some((flag) => /^-\w*c$/.test(flag ?? ""));
  const runsScript = INTERPRETER.test(programOf(words[0] ?? "")) && typeof words[at] === "string" && !isInline;
  return runsScript ? [words, words.slice(at)] : [words];
}

function mayBe([program = "", ...rest]: readonly string[], [name, ...args]: Readonly<Words>): boolean {
  if (name === null || name === undefined) return name === null;
  if (programOf(name) !== programOf(program) || !mayHave(rest.filter(isFlag).flatMap(eachFlag), args)) return false;
  const operands = rest.filter((word) => !isFlag(word));
  // A flag's value may go wherever the flag does, as in `deploy app --env=prod`.
  const withoutValues = rest.filter((word, at) => !isFlag(word) && !hasValue(args, rest[at - 1], word));
  return mayLead(operands, args) || mayLead(withoutValues, args);
}

const hasValue = (args: Words, flag: string | undefined, value: string): boolean =>
  isFlag(flag) && args.some((arg, at) => arg === `${flag}=${value}` || (arg === flag && args[at + 1] === value));

/** `./data/` is `data`. */
const plainPath = (word: string): string => word.replace(/^(\.\/)+(?=.)|(?<=[^/])\/+$/g, "");

/** On macOS and Windows, `/bin/RM` and `rm.exe` are `rm`. */
const programOf = (name: string): string => name.replace(/^.*\/|\.exe$/gis, "").toLowerCase();

const isFlag = (word: string | null | undefined): word is string => typeof word === "string" && /^-./s.test(word);

/** `-rf` as `-r` and `-f`. */
const eachFlag = (word: string): string[] =>
  word.startsWith("--") ? [word] : [...word.slice(1)].map((letter) => `-${letter}`);

/** A flag counts wherever it stands, with a value after `=`, and abbreviated, as many programs take a long flag. */
function mayHave(flags: string[], args: Words): boolean {
  const given = args.filter(isFlag).flatMap(eachFlag);
  const spells = (flag: string) => (arg: string) =>
    arg === flag || arg.startsWith(`${flag}=`) || (arg.length > 3 && flag.startsWith(arg));
  return args.includes(null) || flags.every((flag) => given.some(spells(flag)));
}

/** Whether `operands` may be the first operands. A word after a flag may be its value, as in `git -C web push`. */
function mayLead(operands: string[], args: Words): boolean {
  let matched = new Set([0]);
  for (const [index, arg] of args.entries()) {
    if (matched.has(operands.length) || (arg === null && matched.size > 0)) return true;
    // Cargo and its kin take a toolchain, such as `+nightly`, before the subcommand.
    const mayBeSkipped = /^[-+]./s.test(arg ?? "") || isFlag(args[index - 1]);
    const isNext = (count: number): boolean => arg !== null && plainPath(operands[count] ?? "") === plainPath(arg);
    const advanced = [...matched].filter(isNext).map((count) => count + 1);
    matched = new Set([...(mayBeSkipped ? matched : []), ...advanced]);
  }
  return matched.has(operands.length);
}
