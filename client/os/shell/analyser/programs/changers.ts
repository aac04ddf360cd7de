import { basename, resolve } from "node:path";
import { isStream } from "../path-cautions.js";
import { example, isKnown } from "../value.js";
import { type Call, type Rule, rules } from "./call.js";
import { flags } from "./flags.js";

const TEE = flags("-ai --append");

/** The rule for a program that changes its operands. A grant covers all its calls that use only the flags in `list`. */
function changer(list: string, { keepsSources = false, intoFolder = false } = {}): Rule {
  const known = flags(list);
  return (call) => {
    const { listed, operands } = call.parse(known);
    if (listed) call.writes([call.program]);
    else call.unknown();
    const sources = operands.slice(0, -1);
    call.notePaths(sources, keepsSources ? "read" : "change");
    call.notePaths(operands.slice(-1), "change");
    // `cp template/.env .` changes a dotfile that it does not name.
    const arrivals = sources.map((source) => `${operands.at(-1)}/${basename(example(source))}`);
    if (intoFolder && /(^|[/.])\.?$/.test(operands.at(-1) ?? "")) call.notePaths(arrivals, "change");
  };
}

const makesFolders = changer("-pv --parents");

function mkdir(call: Call): void {
  makesFolders(call);
  const { tracker, findings } = call.shell;
  for (const folder of tracker.state.folders.filter(isKnown)) {
    for (const path of call.args.filter(isKnown)) findings.madeFolders.add(resolve(folder, path));
  }
}

function tee(call: Call): void {
  const { listed, operands } = call.parse(TEE);
  const files = operands.filter((path) => !isStream(path));
  call.notePaths(files, "change");
  if (!listed) call.unknown();
  else if (files.length > 0) call.writes([call.program, ...files]);
}

/** The rule for a program that is destructive if an argument matches, and otherwise unknown. */
function destructiveWith(pattern: RegExp): Rule {
  return (call) => (call.args.some((arg) => pattern.test(arg)) ? call.destructive() : call.unknown());
}

const destructive: Rule = (call) => call.destructive();

/** Programs that are known to change something. */
export const CHANGERS = rules({
  mkdir,
  touch: changer("-acm"),
  cp: changer("-Rafnprv --recursive", { keepsSources: true, intoFolder: true }),
  mv: changer("-fnv", { intoFolder: true }),
  tee,
  "rm rmdir unlink shred srm trash rimraf truncate dd wipefs mkfs fdisk parted diskutil dropdb": destructive,
  "kill pkill killall shutdown reboot halt poweroff mount umount userdel passwd": destructive,
  // These run something as another user or on another machine, or build commands in a language of their own.
  "sudo doas su pkexec runuser chroot ssh parallel": (call) => call.runsSomeArguments(),
  "chmod chown chgrp": destructiveWith(/^(-[a-z]*R|--rec)/),
  rsync: destructiveWith(/^--(del|remove)/),
  tar: destructiveWith(/^--(del|remove|recursive-unlink|to-command|checkpoint-action)/),
  crontab: destructiveWith(/^(?!-l$)/),
  curl: destructiveWith(/^(-X|--request=)?DELETE$/i),
  "docker podman docker-compose kubectl helm terraform tofu pulumi aws gcloud az gh systemctl launchctl":
    destructiveWith(
      /^(rmi?|rb|prune|kill|stop|down|delete(-.*)?|terminate-.*|destroy|apply|uninstall|drain|disable|DELETE)$/,
    ),
  "psql mysql sqlite3 redis-cli mongosh": destructiveWith(/\b(drop|delete|truncate|flushall|flushdb)\b/i),
});
