import { couldBeFlag, isKnown, isNumber, isVariableName, UNKNOWN } from "../value.js";
import { type Call, rules } from "./call.js";
import { flags } from "./flags.js";

const READ = flags("-r -d=");
const HARMLESS_SETTING =
  /^((LANG|LC_[A-Z]+)=(C|POSIX|\w+\.(UTF-8|utf8))|TZ=\w[\w/+-]*|(NO_COLOR|FORCE_COLOR|COLUMNS)=\d*|(GIT_)?PAGER=(cat)?)$/;
/** Settings by which test runners and build tools choose how much to print, and whether to wait for a person. */
const ROUTINE_SETTING =
  /^((CI|NODE_NO_WARNINGS|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE|CLICOLOR|RUST_BACKTRACE)=(\d?|true|false|full)|NODE_ENV=(test|development)|TERM=dumb|CARGO_TERM_COLOR=\w+|(DEBUG|RUST_LOG)=[\w*:,=-]*)$/;

/** Whether giving `program` this variable changes no more than what it prints. */
export function isHarmlessSetting(name: string, value: string, program?: string): boolean {
  const setting = `${name}=${value}`;
  return HARMLESS_SETTING.test(setting) || ROUTINE_SETTING.test(setting) || (name === "IFS" && program === "read");
}

export const isPathTest = (operator: string): boolean => /^-([b-hkprsuwxGLNOS]|nt|ot|ef)$/.test(operator);

function cd({ program, args, shell: { tracker } }: Call): void {
  const [target = tracker.get("HOME"), ...more] = args[0] === "--" ? args.slice(1) : args;
  const stack = program !== "cd" && (args.length === 0 || target.startsWith("+"));
  if (stack || /^-./.test(target) || more.length > 0) tracker.changeFolder(UNKNOWN);
  else tracker.changeFolder(target === "-" ? tracker.get("OLDPWD") : target);
}

function test(call: Call): void {
  for (const [at, arg] of call.args.entries()) {
    const next = call.args[at + 1];
    if (next === undefined) return;
    if (isPathTest(arg)) call.notePaths([next], "read");
    const asksForVariable = arg === "-v" || arg === "-R" || couldBeFlag(arg);
    if (asksForVariable && (next.includes("[") || !isKnown(next))) call.shell.findings.evaluates();
  }
}

function printf({ args, shell }: Call): void {
  const [format = ""] = args[0] === "--" ? args.slice(1) : args;
  // Both `-v` and `%n` set a variable.
  const assigns = format.startsWith("-v") || /%[^a-zA-Z%]*[hjlLtz]*n/.test(format);
  if (!assigns && (isKnown(format) || args.length === 1)) return;
  shell.findings.evaluates();
  shell.tracker.forget();
}

function read(call: Call): void {
  const { tracker, findings } = call.shell;
  const parsed = call.parse(READ, { inOrder: true });
  const wholeLines = parsed.listed && parsed.operands.length === 1 && parsed.values("-d").join("") === "";
  if (!parsed.listed) findings.evaluates();
  for (const name of parsed.operands) tracker.assign(name, (wholeLines && tracker.stdin) || UNKNOWN);
}

function set(call: Call): void {
  const options = call.args.join(" ");
  if (!/^([-+][euxE]*(o (pipefail|errexit|nounset|xtrace))?( |$))+$/.test(options)) changesShell(call);
}

function declare(call: Call): void {
  const { tracker, findings } = call.shell;
  if (call.program !== "export" || call.args.length === 0) findings.write();
  for (const arg of call.args) {
    const [name = "", value = UNKNOWN] = arg.split(/=(.*)/s);
    if (call.program === "export" && isHarmlessSetting(name, value)) {
      tracker.set(name, value);
      continue;
    }
    findings.write();
    if (!isVariableName(name)) return changesShell(call);
    tracker.notePath(value, "guess");
    tracker.maybe(() => tracker.assign(name, value));
  }
}

/** The rule for a builtin that can change variables or options, and so what later parts of the command mean. */
function changesShell(call: Call): void {
  call.shell.findings.evaluates();
  call.shell.tracker.forget();
  call.notePossiblePaths(call.args.filter(isKnown), "read");
}

function source(call: Call): void {
  const [file = UNKNOWN] = call.args;
  if (!isKnown(file) || file.startsWith("/dev/")) call.shell.findings.unreadable();
  call.unknown("read");
  call.shell.tracker.forget();
}

/** The commands that bash carries out itself. */
export const BUILTINS = rules({
  "cd pushd popd": cd,
  "test [": test,
  printf,
  read,
  set,
  "export declare typeset local readonly": declare,
  "unset let shopt mapfile readarray getopts": changesShell,
  "source .": source,
  "exit return break continue shift wait": (call) => {
    if (!call.args.every(isNumber)) changesShell(call);
  },
  // These builtins can make a harmless command name run anything.
  "alias hash enable": (call) => call.runsSomeArguments(),
  trap: ({ args, shell }) => {
    shell.findings.write();
    shell.tracker.forget();
    shell.tracker.maybe(() => shell.script(args.find((arg) => !arg.startsWith("-")) ?? ""));
  },
  eval: ({ args, shell }) => {
    shell.findings.write();
    shell.script((args[0] === "--" ? args.slice(1) : args).join(" "));
  },
});
