import { example, isKnown, UNKNOWN } from "../value.js";
import { isHarmlessSetting } from "./builtins.js";
import { type Call, type Rule, rules } from "./call.js";
import { type Arguments, flags } from "./flags.js";

const ENV = flags("-0i -Cu= --ignore-environment --unset= --chdir=");
const XARGS = flags("-0rtx -ILPdns= -a< --null --no-run-if-empty --max-args= --max-procs= --delimiter= --verbose");
const COMMAND = flags("-pvV");
const SHELL = flags("-ceilnuvx -o= --norc --noprofile --login --version");

/**
 * Parses a wrapper's own arguments. An unlisted flag counts as destructive, since it hides which word is the wrapped
 * program.
 */
function own(call: Call, list: ReturnType<typeof flags>): Arguments {
  const parsed = call.parse(list, { inOrder: true });
  if (!parsed.listed) call.runsSomeArguments();
  return parsed;
}

function runInSubprocess({ shell }: Call, words: string[]): void {
  if (words.length > 0) shell.tracker.inSubprocess(() => shell.run(words));
}

/** The rule for a program that runs the rest of its arguments, after `skip` operands of its own. */
function wrapper(list: string, { skip = 0, writes = false } = {}): Rule {
  const known = flags(list);
  return (call) => {
    const { operands } = own(call, known);
    if (writes) call.shell.findings.write();
    runInSubprocess(call, operands.slice(skip));
  };
}

function env(call: Call): void {
  const { tracker, findings } = call.shell;
  const parsed = own(call, ENV);
  const start = parsed.operands.findIndex((word) => !/^[^\0]*=|^-$/.test(word));
  const settings = start < 0 ? parsed.operands : parsed.operands.slice(0, start);
  tracker.inSubprocess(() => {
    if (parsed.has("-i", "-u", "--ignore-environment", "--unset")) findings.write();
    for (const setting of settings) {
      const [name = "", value = ""] = setting.split(/=(.*)/s);
      if (isHarmlessSetting(name, value)) continue;
      findings.write();
      tracker.notePath(value, "guess");
      tracker.assign(name, value);
    }
    for (const folder of parsed.values("-C", "--chdir").slice(-1)) tracker.changeFolder(folder);
    runInSubprocess(call, parsed.operands.slice(settings.length));
  });
}

function xargs(call: Call): void {
  const parsed = own(call, XARGS);
  const item = (parsed.has("-a", "-d", "--delimiter") ? undefined : call.shell.tracker.stdin) ?? UNKNOWN;
  const words = parsed.operands.length > 0 ? parsed.operands : ["echo"];
  const slot = parsed.values("-I").at(-1);
  if (slot !== undefined && !isKnown(slot)) return call.runsSomeArguments();
  const filled = slot ? words.map((word) => word.replaceAll(slot, () => item)) : words;
  // A later `-L` or `-n` cancels `-I`.
  runInSubprocess(call, slot && !parsed.has("-L", "-n", "--max-args") ? filled : [...filled, item, item]);
}

/** `command` and `builtin` run a builtin in the shell itself. */
function command(call: Call): void {
  const parsed = own(call, COMMAND);
  if (parsed.has("-v", "-V") || parsed.operands.length === 0) return;
  call.shell.tracker.maybe(() => call.shell.run(parsed.operands));
}

function shell(call: Call): void {
  const { tracker, findings } = call.shell;
  const parsed = own(call, SHELL);
  const [first] = parsed.operands;
  if (parsed.has("--version")) return;
  // Without a script, a shell runs its stdin.
  if (first === undefined || /^(-$|\/dev\/|\+)/.test(example(first))) {
    // With no input yet, the script is what will be typed into the task, and that is judged when it is typed.
    if (tracker.stdin !== undefined || first?.startsWith("/dev/")) findings.unreadable();
    return call.runsSomeArguments();
  }
  if (!parsed.has("-c")) return call.unknown("read");
  // A profile can do anything, and other shells read some of bash's syntax in their own way.
  const plainOptions = parsed.values("-o").every((option) => option === "pipefail");
  const sameSyntax =
    /(^|\/)bash$/.test(call.program) || (/(^|\/)sh$/.test(call.program) && !/\$['"[]|\[\[|\(\(|&>/.test(first));
  if (parsed.has("-i", "-l", "--login") || !plainOptions || !sameSyntax) findings.write();
  tracker.inSubprocess(() => {
    // The inner shell has only the exported variables, and its own positional arguments.
    const unknown = [...tracker.state.variables.keys()].map((name): [string, string] => [name, UNKNOWN]);
    const positional = parsed.operands.slice(1, 11).map((word, at): [string, string] => [String(at), word]);
    tracker.state = { ...tracker.state, variables: new Map([...unknown, ...positional]) };
    call.shell.script(first);
  });
}

/** Programs that run another. */
export const WRAPPERS = rules({
  env,
  xargs,
  "command builtin": command,
  "bash sh dash zsh ksh": shell,
  "timeout gtimeout": wrapper("-v -ks= --signal= --kill-after= --foreground --preserve-status", { skip: 1 }),
  nice: wrapper("-0123456789 -n= --adjustment="),
  time: wrapper("-lpv -f= --format="),
  stdbuf: wrapper("-eio="),
  // `nohup` makes a file only on a terminal, and there is none.
  nohup: wrapper(""),
  exec: (call) => {
    // With no program, the redirects of `exec` stay in force, and change the input and output of later commands.
    if (call.args.length === 0) call.shell.findings.write();
    runInSubprocess(call, own(call, flags("")).operands);
  },
  "setsid busybox caffeinate": wrapper("-fiw", { writes: true }),
  ionice: wrapper("-t -cn=", { writes: true }),
  "flock taskset chrt": wrapper("-nsx -w=", { skip: 1, writes: true }),
  watch: (call) => {
    call.shell.findings.write();
    const { operands } = own(call, flags("-dt -n="));
    call.shell.tracker.inSubprocess(() => call.shell.script(operands.join(" ")));
  },
});
