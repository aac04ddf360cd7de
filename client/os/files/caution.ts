import { sep } from "node:path";
import { showPath } from "./refusals.js";
import type { Location, Roots } from "./roots.js";

/** Other dot folders above a root say nothing (a checkout under ~/.cache), but these hold keys or hooks. */
const ALWAYS_SENSITIVE = new Set([".git", ".ssh", ".gnupg", ".aws"]);

/** Why a person should see a change to this path first. Both names count, since a symlink can disguise either. */
export function dotfileCaution(roots: Roots, { real, alias }: Location): string | undefined {
  const dotted =
    [...roots.segments(real), ...roots.segments(alias)].find((name) => name.startsWith(".") && name !== ".") ??
    real.split(sep).find((name) => ALWAYS_SENSITIVE.has(name.toLowerCase()));
  return dotted && `It changes ${showPath(dotted)}, and dotfiles can hold secrets or settings that run code.`;
}
