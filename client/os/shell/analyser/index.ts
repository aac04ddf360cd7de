import { createHash } from "node:crypto";
import type { Prepared } from "../../../../base/approval.js";
import type { BashArgs } from "../../../../protocol/builtin/shell.js";
import { NAMED_FILES, type RuleSupport } from "../../../rule-support.js";
import { withTimeLimit } from "../../time-limit.js";
import { asScript, oneLine } from "../command-text.js";
import { Findings } from "./findings.js";
import { namedFiles } from "./named-files.js";
import { ANYTHING } from "./parts.js";
import { cautionFor } from "./path-cautions.js";
import { isHarmlessSetting } from "./programs/builtins.js";
import { outputsOf, replacementIn } from "./replacements.js";
import { StateTracker, type Surroundings } from "./state-tracker.js";
import { Walk } from "./walk.js";

const MAX_CHARS = 128_000;
/** The time limit of an analysis. An everyday command takes about a millisecond, so this allows for a busy machine. */
const MAX_MS = 2000;

export type Analysis = Pick<Prepared, "effect" | "caution" | "kind" | "parts"> & RuleSupport;

/** What a command would do: the worst of all its parts. This only looks at file names, and runs nothing. */
export async function commandEffect(args: BashArgs, surroundings: Surroundings): Promise<Analysis> {
  const findings = findingsOf(args, surroundings);
  if (!findings) {
    return { effect: "destructive", caution: "It is not valid bash, or is too complex to check.", parts: [ANYTHING] };
  }
  const paths = [...findings.paths.values()];
  await surroundings.dropPrevented?.(findings);
  const pathCaution = await cautionFor(findings.paths.values(), surroundings.roots);
  const loss = findings.effect === "read" ? undefined : replacementIn(findings, surroundings);
  const replacement = findings.effect === "write" ? loss : undefined;
  const effect = replacement ? "destructive" : findings.effect;
  const caution = pathCaution ?? replacement;
  const parts = findings.parts.list(isExact(findings) ? kindOf(findings, args) : undefined);
  // A part without words is one that no rule with a `command` can allow.
  if (loss || caution) parts.push({ words: [], effect: loss ? "destructive" : "read" });
  return {
    effect,
    ...(caution && { caution }),
    ...(effect === "write" && { kind: kindOf(findings, args) }),
    parts,
    [NAMED_FILES]: namedFiles(paths, surroundings.roots),
  };
}

/** The real paths of the files that a command fills from nothing, as a redirect does. */
export function commandOutputs(args: BashArgs, surroundings: Surroundings): string[] {
  const findings = />|\btee\b/.test(args.command) ? findingsOf(args, surroundings) : undefined;
  return findings ? outputsOf(findings, surroundings.roots) : [];
}

/** Gives `undefined` for a command that is not valid, or is too long or complex. */
function findingsOf(args: BashArgs, surroundings: Surroundings): Findings | undefined {
  const findings = new Findings();
  const tracker = new StateTracker(surroundings, findings);
  if (args.cwd) tracker.changeFolder(args.cwd);
  for (const [name, value] of Object.entries(args.env ?? {})) {
    if (isHarmlessSetting(name, value)) continue;
    findings.write();
    findings.literal(value);
    tracker.notePath(value, "guess");
  }
  const walked = args.command.length <= MAX_CHARS && finishes(() => new Walk(tracker, findings).script(args.command));
  return walked ? findings : undefined;
}

/** Whether the actions fail to describe every change, in words that a person can be shown. */
const isExact = ({ actions, exact }: Findings): boolean => exact || [...actions].some((each) => oneLine(each) !== each);

function kindOf(findings: Findings, args: BashArgs): string {
  const kind = [...findings.actions].sort().join(", ");
  if (!findings.exact && oneLine(kind) === kind) return kind;
  // The command's text may be cut short here, so the hash is what tells two commands apart.
  const script = asScript(args);
  const hash = createHash("sha256").update(script).digest("base64url").slice(0, 22);
  return `runs exactly ${oneLine(script)} [${hash}]`;
}

/** Whether `work` ends in time and without throwing. */
function finishes(work: () => void): boolean {
  try {
    withTimeLimit(MAX_MS, work);
    return true;
  } catch {
    return false;
  }
}
