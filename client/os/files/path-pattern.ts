import { isAbsolute } from "node:path";
import picomatch from "picomatch";
import { describeThrown } from "../../../protocol/errors.js";
import { withTimeLimit } from "../time-limit.js";
import { errorCode, invalid } from "./refusals.js";

/** The time limit for one batch of some thousands of paths, which an ordinary pattern matches in milliseconds. */
const MAX_MATCH_MS = 2000;

/** Keeps the items whose path, relative to the searched folder, matches. */
export type PathFilter = <Item extends { path: string }>(items: Item[]) => Item[];

/**
 * Compiles a glob into a filter of found paths, so a glob cannot reach outside the searched folder. ripgrep's own globs
 * are not used, because they override ignore files.
 */
export function pathFilter(argument: string, glob: string): PathFilter {
  const negated = /^!(?!\()/.test(glob);
  const pattern = negated ? glob.slice(1) : glob;
  if (isAbsolute(pattern) || pattern.split("/").includes("..")) {
    throw invalid(`${argument} cannot be absolute or contain "..". Give the folder to search as path.`);
  }
  const matches = compile(argument, pattern);
  return (items) => {
    try {
      // A glob becomes a regular expression that can backtrack for hours.
      return withTimeLimit(MAX_MATCH_MS, () => items.filter(({ path }) => matches(path) !== negated));
    } catch (thrown) {
      if (errorCode(thrown) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw thrown;
      throw invalid(`${argument} takes too long to match. Use fewer wildcards.`);
    }
  };
}

function compile(argument: string, pattern: string): (path: string) => boolean {
  // Outside an extended glob, parentheses are part of a name, as in app/(shop)/page.tsx.
  const plain = /[@!+*?]\(/.test(pattern) ? pattern : pattern.replace(/(?<!\\)[()]/g, "\\$&");
  const anchored = plain.includes("/") ? plain.replace(/\/$/, "/**") : `**/${plain}`;
  try {
    // Without `debug`, a broken pattern silently matches nothing.
    return picomatch(anchored, { dot: true, posix: true, flags: "s", debug: true, windows: false });
  } catch (thrown) {
    throw invalid(`${argument} is not a valid glob: ${describeThrown(thrown)}`);
  }
}
