import { relative } from "node:path";
import { expandHome } from "../../../../../base/paths/home.js";
import type { Findings, Use } from "../findings.js";
import type { StateTracker } from "../state-tracker.js";
import { isKnown } from "../value.js";
import { Arguments, type Flags } from "./flags.js";

/** What a program's rule may use of the walk over the syntax tree. */
export interface Shell {
  readonly tracker: StateTracker;
  readonly findings: Findings;
  /** Analyses another program, with its arguments. */
  run(words: string[]): void;
  /** Analyses bash source. */
  script(source: string): void;
}

/** Notes what one program would do with its arguments. If the rule notes no change, the call counts as a read. */
export type Rule = (call: Call) => void;

/** Pairs each program with its rule, from a table whose keys are names separated by spaces. */
export function rules(table: Record<string, Rule>): [string, Rule][] {
  return Object.entries(table).flatMap(([names, rule]) => names.split(" ").map((name): [string, Rule] => [name, rule]));
}

/** Describes an action, such as `runs npm test in web`. Gives `undefined` if a word or the folder is not known. */
export function describeAction(
  verb: string,
  words: string[],
  { surroundings, state }: StateTracker,
): string | undefined {
  const root = surroundings.cwd;
  const [folder = root, ...others] = state.folders;
  if (others.length > 0 || ![folder, ...words].every(isKnown)) return undefined;
  const show = (word: string) => (/^[\w./:=@+-]+$/.test(word) && word !== "in" ? word : JSON.stringify(word));
  return [verb, ...words.map(show), ...(folder === root ? [] : ["in", show(relative(root, folder))])].join(" ");
}

/** One program with its arguments. */
export class Call {
  readonly program: string;
  readonly args: string[];

  constructor(
    readonly words: string[],
    readonly shell: Shell,
  ) {
    [this.program = "", ...this.args] = words;
  }

  parse(list: Flags, { args = this.args, inOrder = false } = {}): Arguments {
    const parsed = new Arguments(args, list, inOrder);
    this.notePaths(parsed.paths, "read");
    this.notePossiblePaths(parsed.unlisted, "read");
    return parsed;
  }

  notePaths(paths: readonly string[], use: Use): void {
    for (const path of paths) this.shell.tracker.notePath(path, use);
  }

  /**
   * Notes the paths that arguments of unknown meaning may hold, as in `--out=path`, `-Ipath`, `@path` or `file://path`.
   */
  notePossiblePaths(args: readonly string[], use: Use): void {
    for (const arg of args.filter((one) => !one.includes("\n"))) {
      const inner = [/=(.+)/, /^-[A-Za-z](.+)/, /^-[A-Za-z]+(\W.*)/, /(?:^|=)@(.+)/, /^file:\/\/(.+)/];
      const paths = [arg, ...inner.flatMap((pattern) => pattern.exec(arg)?.[1] ?? [])];
      // Many programs expand a tilde that bash left alone.
      const home = this.shell.tracker.get("HOME");
      const expanded = paths.map((path) => expandHome(path, home));
      this.notePaths(expanded, use);
    }
  }

  /** Notes a change. A grant for it covers every call that begins with `words`. */
  writes(words: string[]): void {
    this.shell.findings.write(describeAction("runs", words, this.shell.tracker));
  }

  /**
   * Notes a call that is not known to be harmless. A grant covers these exact arguments, and only with no stdin, which
   * could hold a program.
   */
  unknown(use: Use = "guess"): void {
    const { tracker, findings } = this.shell;
    findings.write(tracker.stdin === undefined ? describeAction("runs just", this.words, tracker) : undefined);
    this.notePossiblePaths(use === "guess" ? this.args : this.args.filter(isKnown), use);
    this.notePaths([""], "guess");
  }

  /** For a program that runs another, where it is not known at which of the arguments that one starts. */
  runsSomeArguments(): void {
    this.destructive();
    this.shell.findings.parts.mayRun(this.args);
  }

  destructive(): void {
    this.shell.findings.destructive();
    this.notePossiblePaths(this.args, "guess");
  }
}
