import { isKnown, NUMBER } from "../value.js";
import type { Call } from "./call.js";
import { flags } from "./flags.js";

const SED = flags(
  `-Enrsuz -e= -i? --expression= --in-place? --quiet --silent --regexp-extended --null-data --separate`,
);
const AWK = flags("-Fv=");

/**
 * Matches one of sed's regular expressions, up to the delimiter `end`. A delimiter inside brackets does not match,
 * since versions of sed disagree about it.
 */
function expression(end: string): string {
  const bracket = String.raw`\[(?:\^\]|\^(?!\])|\]|(?![\]^]))(?:\[:\w+:\]|(?!${end})[^\][\n])*\]`;
  return String.raw`(?:\\.|${bracket}|(?!${end})[^\\[\n])*${end}`;
}

const ADDRESS = String.raw`(?:[+~]?\d+(?:~\d+)?|\$|/${expression("/")}I?)`;
const SUBSTITUTE = String.raw`[sy]([/|#,:@!%_~])${expression("\\1")}(?:\\.|(?!\1)[^\\\n])*\1[gpiImM\d]*`;
/** Matches one sed command that touches no file and runs nothing, which leaves out `r`, `w`, `e` and their like. */
const SED_COMMAND = new RegExp(
  String.raw`[\s;]*(?:${ADDRESS}(?:, *${ADDRESS})?)?[ !]*(?:\{|(?:[pPdDnNgGhHxlzqQ=}]|${SUBSTITUTE}) *(?=[;}\n]|$))[\s;]*`,
  "gy",
);

export function sed(call: Call): void {
  const parsed = call.parse(SED);
  const suffixes = parsed.values("-i", "--in-place");
  // On macOS, the suffix is an argument of its own.
  const files = parsed.operands.slice(suffixes.length > 0 && parsed.operands[0] === "" ? 1 : 0);
  const given = parsed.values("-e", "--expression");
  const script = (given.length > 0 ? given.join("\n") : (files.shift() ?? "")).replaceAll(NUMBER, "1");
  call.notePaths(files, suffixes.length > 0 ? "change" : "read");
  const plain = parsed.listed && isKnown(script) && script.replace(SED_COMMAND, "") === "";
  if (plain && suffixes.every((suffix) => /^[\w.~]*$/.test(suffix))) {
    if (suffixes.length > 0) call.writes([call.program, "-i"]);
    return;
  }
  call.shell.findings.write();
  for (const [, path = ""] of script.matchAll(/(?:^|[^a-zA-Z]|\/[gp]+)[rRwW] *([/.~].*)/g))
    call.notePaths([path], "guess");
  for (const [, path = ""] of script.matchAll(/(?:^|[^a-zA-Z]|\/[gp]+)[wW] +(.+)/g))
    call.shell.tracker.notePlacement({ kind: "guess", path });
  if (/(^|[;{\n])[\s\d,$]*e(\s|$)|\/[gp]*e[gp]*\s*($|[;}])/.test(script)) runsCommands(call, script);
}

const AWK_RUNS = /system\s*\(|\|&?\s*getline|print[^;}"]*("[^"]*"[^;}"]*)*(?<!\|)\|(?!\|)/;
/**
 * Matches an awk program that may run commands or use other files. Any `>` or `|` after a `print` counts as a redirect.
 */
const AWK_SIDE_EFFECTS = /system|getline|ARGV|SYMTAB|extension|@|\\\r?\n|print.*(>(?!=)|(?<!\|)\|(?!\|))/s;

export function awk(call: Call): void {
  const parsed = call.parse(AWK, { inOrder: true });
  const [program = "", ...files] = parsed.operands;
  if (!parsed.listed) return call.unknown();
  call.notePaths(files, "read");
  if (isKnown(program) && !AWK_SIDE_EFFECTS.test(program)) return;
  call.shell.findings.write();
  for (const [, path = ""] of program.matchAll(/[<>]\s*"([^"]*)"/g)) call.notePaths([path], "guess");
  for (const [, path = ""] of program.matchAll(/(?<!>)>\s*"([^"]*)"/g))
    call.shell.tracker.notePlacement({ kind: "guess", path });
  if (AWK_RUNS.test(program)) runsCommands(call, program);
}

function runsCommands({ shell: { findings } }: Call, script: string): void {
  findings.destructive();
  findings.parts.mayRun([script]);
}
