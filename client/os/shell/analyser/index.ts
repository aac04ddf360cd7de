import { createHash } from "node:crypto";
import type { Prepared } from "../../../../base/approval.js";
import type { BashArgs } from "../../../../protocol/builtin/shell.js";
import { withTimeLimit } from "../../time-limit.js";
import { asScript, oneLine } from "../command-text.js";
import { Findings } from "./findings.js";
import { cautionFor } from "./path-cautions.js";
import { replacementIn } from "./replacements.js";
import { StateTracker, type Surroundings } from "./state-tracker.js";
import { Walk } from "./walk.js";

const MAX_CHARS = 128_000;
/** The time limit of an analysis. An everyday command takes about a millisecond, so this allows for a busy machine. */
const MAX_MS = 2000;

/** What a command would do: the worst of all its parts. This only looks at file names, and runs nothing. */
export async function commandEffect(
  args: BashArgs,
  surroundings: Surroundings,
): Promise<Pick<Prepared, "effect" | "caution" | "kind">> {
  const findings = new Findings();
  const tracker = new StateTracker(surroundings, findings);
  if (args.cwd) tracker.changeFolder(args.cwd);
  for (const value of Object.values(args.env ?? {})) {
    findings.write();
    findings.literal(value);
    tracker.notePath(value, "guess");
  }
  const walked = args.command.length <= MAX_CHARS && finishes(() => new Walk(tracker, findings).script(args.command));
  if (!walked) return { effect: "destructive", caution: "It is not valid bash, or is too complex to check." };

  await surroundings.dropPrevented?.(findings);
  const pathCaution = await cautionFor(findings.paths.values(), surroundings.roots);
  const replacement = findings.effect === "write" ? replacementIn(findings, surroundings.roots) : undefined;
  const effect = replacement ? "destructive" : findings.effect;
  const caution = pathCaution ?? replacement;
  return { effect, ...(caution && { caution }), ...(effect === "write" && { kind: kindOf(findings, args) }) };
}

function kindOf({ actions, exact }: Findings, args: BashArgs): string {
  const kind = [...actions].sort().join(", ");
  if (!exact && oneLine(kind) === kind) return kind;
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
