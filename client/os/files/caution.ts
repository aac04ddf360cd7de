import { sep } from "node:path";
import { showPath } from "./refusals.js";
import type { Location, Roots } from "./roots.js";

/** Folders that hold keys, or scripts that git runs. These count even above a root, unlike one such as ~/.cache. */
const ALWAYS_SENSITIVE = new Set([".git", ".ssh", ".gnupg", ".aws"]);

/**
 * A warning if a change to this path touches a dotfile. The given and the real path both count, since a symlink can
 * disguise either.
 */
export function dotfileCaution(roots: Roots, { real, alias }: Location): string | undefined {
  const dotted =
    [...roots.segments(real), ...roots.segments(alias)].find((name) => name.startsWith(".") && name !== ".") ??
    real.split(sep).find((name) => ALWAYS_SENSITIVE.has(name.toLowerCase()));
  return dotted && `It changes ${showPath(dotted)}, and dotfiles can hold secrets or settings that run code.`;
}
