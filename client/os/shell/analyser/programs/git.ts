import type { StateTracker } from "../state-tracker.js";
import { couldBeFlag, isKnown, UNKNOWN } from "../value.js";
import type { Call } from "./call.js";
import { type Arguments, flags } from "./flags.js";
import { guessOutputs } from "./outputs.js";
import { SEARCH_FLAGS, searched } from "./readers.js";

const GLOBAL = flags("-P -Cc= --no-pager --no-optional-locks --literal-pathspecs --version");
const HARMLESS_SETTING = /^(color\.\w+=\w+|core\.quotepath=\w+|core\.pager=cat)$/i;

const HISTORY = `-0123456789 -EFRWabcgimpqrstuwz -GLSn= -BCMU? --oneline --graph --all --branches --tags --remotes --decorate
  --no-decorate --pretty --format --date= --abbrev --abbrev-commit --no-abbrev --stat --shortstat --numstat --dirstat
  --summary --compact-summary --name-only --name-status --raw --patch --no-patch --unified --word-diff --color-words
  --color --no-color --color-moved --cached --staged --merge-base --no-index --check --quiet --exit-code --diff-filter=
  --find-renames --no-renames --ignore-all-space --ignore-space-change --ignore-blank-lines --ignore-space-at-eol
  --function-context --no-ext-diff --no-textconv --no-prefix --relative --minimal --patience --histogram --submodule
  --follow --reverse --first-parent --merges --no-merges --max-count= --skip= --since= --after= --until= --before=
  --author= --committer= --grep= --all-match --invert-grep --regexp-ignore-case --left-right --cherry-pick --count --not
  --topo-order --date-order --ancestry-path --full-history --parents --no-walk --source --no-commit-id --root`;
const REFS = "--contains --no-contains --merged --no-merged --points-at= --sort= --format= --color --no-color --column";

const noOperands = ({ operands }: Arguments) => operands.length === 0;
const listsRefs = (parsed: Arguments) =>
  noOperands(parsed) || parsed.has("-l", "--list", "--contains", "--no-contains", "--merged", "--no-merged");
const getsSetting = (parsed: Arguments) =>
  parsed.has("-l", "--list", "--get", "--get-all", "--get-regexp") ||
  (parsed.operands.length === 1 && /^\w+\.[\w./-]+$/.test(parsed.operands[0] ?? ""));

/** The subcommands that only read, with their harmless flags and what else must hold. */
const READING: [names: RegExp, flags: string, accepts?: (parsed: Arguments) => boolean][] = [
  [/^(log|show|diff|diff-tree|diff-index|whatchanged|rev-list|stash (list|show)|reflog show)$/, HISTORY],
  [/^reflog$/, HISTORY, ({ operands }) => operands.every((operand) => operand === "HEAD")],
  [/^status$/, "-bsvz -u? --short --branch --porcelain --long --untracked-files --ignored --show-stash"],
  [/^shortlog$/, "-0123456789 -ens --summary --numbered --email --all --no-merges --since= --until= --author="],
  [/^blame$/, "-celnpstw -L= -CM? --porcelain --line-porcelain --date= --show-email"],
  [/^grep$/, `${SEARCH_FLAGS} -EGLWpz --cached --untracked --name-only --heading --break --and --or --not --color`],
  [
    /^ls-files$/,
    "-cdikmostuvz -x= --cached --others --modified --deleted --ignored --stage --exclude-standard --eol --error-unmatch --directory --full-name",
  ],
  [/^ls-tree$/, "-dlrtz --name-only --long --full-tree --full-name"],
  [
    /^rev-parse$/,
    "-q --abbrev-ref --short --verify --quiet --show-toplevel --show-prefix --git-dir --git-common-dir --is-inside-work-tree --symbolic-full-name",
  ],
  [/^cat-file$/, "-epst"],
  [/^describe$/, "--tags --always --long --all --dirty --abbrev --exact-match --contains --match="],
  [
    /^(merge-base|show-ref|name-rev|cherry|count-objects|check-ignore|version|worktree list|submodule status|remote get-url)$/,
    "-Hqv --is-ancestor --fork-point --all --heads --tags --verify --name-only --porcelain",
  ],
  [/^for-each-ref$/, `${REFS} --count=`],
  [/^branch$/, `${REFS} -alrv --list --all --remotes --verbose --show-current`, listsRefs],
  [/^tag$/, `${REFS} -l -n? --list`, listsRefs],
  [/^remote$/, "-v --verbose", noOperands],
  [/^symbolic-ref$/, "-q --short", ({ operands }) => operands.join() === "HEAD"],
  [/^config$/, "-l --list --get --get-all --get-regexp --local --show-origin --bool", getsSetting],
];
const READERS = READING.map(([names, list, accepts]) => ({ names, list: flags(list), accepts }));

/** Subcommands that a grant covers with any operands, as long as they use only the listed flags. */
const ROUTINE = new Map(
  Object.entries({
    add: "-ANuv --all --update",
    commit: "-aqsv -m= -F< --all --quiet --signoff --message= --allow-empty",
    switch: "-q -c= --create=",
    checkout: "-q -b=",
    branch: "",
    tag: "-a -m=",
    mv: "",
  }).map(([name, list]) => [name, flags(list)]),
);

/**
 * The arguments with which a subcommand loses work or history. Git accepts a prefix of a long flag, so these match
 * prefixes.
 */
const DESTRUCTIVE_ARGS = new Map(
  Object.entries({
    reset: /^--(h|me|k)/,
    push: /^(-[a-z]*[fd]|--(f(?!ol)|de|m|pru)|[+:])/,
    branch: /^(-[a-zA-Z]*[dDfMC]|--(d|forc))/,
    mv: /^(-[a-z]*f|--f)/,
    tag: /^(-[a-z]*[df]|--(d|forc))/,
    switch: /^(-[a-z]*[fC]|--(di|f))/,
    stash: /^(drop|clear)$/,
    reflog: /^(expire|delete|drop)$/,
    remote: /^(remove|rm|prune)$/,
    worktree: /^(remove|prune)$/,
    submodule: /^(deinit|foreach)$/,
    rebase: /^(-[a-z]*x|--ex)/,
    bisect: /^run$/,
    gc: /^--p/,
    "checkout-index": /^(-[a-z]*f|--f)/,
    "read-tree": /^--res/,
  }),
);
const ALWAYS_DESTRUCTIVE = /^(clean|rm|prune|filter-branch|filter-repo|update-ref)$/;

export function git(call: Call): void {
  const { tracker, findings } = call.shell;
  const global = call.parse(GLOBAL, { inOrder: true });
  const settings = global.values("-c").filter((setting) => !HARMLESS_SETTING.test(setting));
  // A setting can name a program to run, and an unlisted flag may have taken what looks like the subcommand.
  if (settings.some((setting) => /^alias\.|=!/i.test(setting))) {
    findings.destructive();
    findings.parts.run(["git", UNKNOWN]);
    findings.parts.mayRun(settings);
  }
  if (!global.listed || settings.length > 0) {
    call.unknown();
    if (global.operands.some((name, at) => losesWork(name, global.operands.slice(at + 1)))) findings.destructive();
    return;
  }
  tracker.inSubprocess(() => {
    for (const folder of global.values("-C")) tracker.changeFolder(folder);
    const [name, ...args] = global.operands;
    if (name !== undefined && !reads(call, name, args)) changes(call, name, args);
  });
}

function reads(call: Call, name: string, args: string[]): boolean {
  const nested = READERS.find(({ names }) => names.test(`${name} ${args[0]}`));
  const reader = nested ?? READERS.find(({ names }) => names.test(name));
  if (!reader) return false;
  const parsed = call.parse(reader.list, { args: args.slice(nested ? 1 : 0) });
  if (!parsed.listed || reader.accepts?.(parsed) === false) return false;
  call.notePaths(["", ...(name === "grep" ? searched(parsed) : parsed.operands)], "read");
  return true;
}

function changes(call: Call, name: string, args: string[]): void {
  if (losesWork(name, args) && !(name === "checkout" && isBranch(args, call.shell.tracker))) return call.destructive();
  if (name === "config") call.notePaths([".git/config"], "change");
  const list = ROUTINE.get(name);
  if (!list) guessOutputs(call);
  // A commit message is often a substitution with an unknown value, but git never takes it for a flag.
  const message = (at: number) => name === "commit" && /^-[aqsv]*m$/.test(args[at - 1] ?? "") && args[at - 2] !== "-m";
  const parsed = list && call.parse(list, { args: args.map((arg, at) => (message(at) ? "text" : arg)) });
  if (!parsed?.listed || (name === "checkout" && !parsed.has("-b"))) return call.unknown();
  call.writes([call.program, name, ...(name === "checkout" ? ["-b"] : [])]);
  call.notePaths(["", ...parsed.operands], name === "mv" ? "change" : "read");
}

/** Whether `checkout x` is sure to switch branch. If a file is named `x`, git may overwrite that file instead. */
function isBranch([name = "", ...more]: string[], tracker: StateTracker): boolean {
  const isFile = (folder: string) => !isKnown(folder) || tracker.isInside(`${folder}/${name}`);
  return more.length === 0 && /^(-|\w[\w./-]*)$/.test(name) && !tracker.state.folders.some(isFile);
}

function losesWork(name: string, args: string[]): boolean {
  if (!isKnown(name) || ALWAYS_DESTRUCTIVE.test(name)) return true;
  if (name === "restore") return !args.includes("--staged") || args.some((arg) => /^(-[a-zA-Z]*W|--w)/.test(arg));
  if (name === "checkout") {
    return !args.includes("-b") || args.some((arg) => /^(-[a-z]*f|--f)/.test(arg));
  }
  const pattern = DESTRUCTIVE_ARGS.get(name);
  return pattern !== undefined && args.some((arg) => pattern.test(arg) || (name !== "stash" && couldBeFlag(arg)));
}
