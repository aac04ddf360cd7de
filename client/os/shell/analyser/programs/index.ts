import { isKnown } from "../value.js";
import { BUILTINS } from "./builtins.js";
import type { Call, Rule } from "./call.js";
import { CHANGERS } from "./changers.js";
import { find } from "./find.js";
import { git } from "./git.js";
import { guessOutputs, OUTPUTS } from "./outputs.js";
import { READERS } from "./readers.js";
import { awk, sed } from "./text-scripts.js";
import { toolchain } from "./toolchains.js";
import { WRAPPERS } from "./wrappers.js";

const RULES = new Map<string, Rule>([
  ...READERS,
  ...CHANGERS,
  ...BUILTINS,
  ...WRAPPERS,
  ...Object.entries({ find, git, sed, gsed: sed, awk, gawk: awk, mawk: awk }),
]);

const SYSTEM_PROGRAM = /^(\/usr(\/local)?|\/opt\/homebrew)?\/s?bin\/[^/]+$/;

/** Notes what one program would do. */
export function analyseCall(call: Call): void {
  const { program, shell } = call;
  if (!isKnown(program)) return call.destructive();
  const name = program.slice(program.lastIndexOf("/") + 1);
  // On macOS and Windows, `RM` finds `rm`.
  const usual = name.toLowerCase().replace(/\.exe$|(?<=^mkfs)\..*/, "");
  const rule = RULES.get(usual) ?? ((other: Call) => toolchain(usual, other));
  (OUTPUTS.get(usual) ?? (RULES.has(usual) ? undefined : guessOutputs))?.(call);
  if (program === usual) return rule(call);

  // A familiar name in another folder may be any program. The call counts as unknown, and the name's rule can only add
  // to that.
  if (!SYSTEM_PROGRAM.test(program) || name !== usual) {
    call.unknown();
    call.notePaths([program], "read");
  }
  shell.tracker.inSubprocess(() => rule(call));
}
