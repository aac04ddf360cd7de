import type { StateTracker } from "../state-tracker.js";
import { EXAMPLE, isKnown, NAME, NUMBER } from "../value.js";

/** Programs that print nothing but the names of files where they were told to look. */
const LISTS_NAMES = [
  /^find(?!.* -(f?printf|ls|exec|ok))( |$)/,
  /^ls( -[1dtr]+)*( [^-]\S*)*$/,
  /^git (ls-files(?!.* --f)|diff(?=.* --name-only))/,
  /^(grep|rg|git grep)( -[rRiwIEF]+)* (-[rRiwIEFZ]*l[rRiwIEFZ]*|--files|--files-with-matches)( |$)/,
];
/** Filters that print some of their input lines unchanged. */
const PASSES_LINES = /^(sort( -[ruzV]+)*|uniq|(head|tail)( -n)?( -?\d+)?|grep( -[viEF]+)* [^-]\S*)$/;

/** What a program prints, where that is known well enough to use it as an argument of another. */
export function printedBy(words: string[], tracker: StateTracker): string | undefined {
  const line = words.map((word) => word.replace(/\s/g, "_")).join(" ");
  if (line === "pwd") return tracker.get("PWD");
  if (/^mktemp( -d)?$/.test(line) && tracker.surroundings.dropPrevented)
    return `${EXAMPLE}${tracker.get("TMPDIR")}/tmp.new`;
  if (/^(wc -[lcw]|nproc|date \+%s)$/.test(line)) return NUMBER;
  if (/^seq( \d+)+$/.test(line)) return `${NUMBER}\n${NUMBER}`;
  if (/^git (merge-base( \w\S*)+|rev-parse( --short)? HEAD)$/.test(line) && isKnown(line)) return `${EXAMPLE}commit`;
  if (LISTS_NAMES.some((pattern) => pattern.test(line))) return NAME;
  return tracker.stdin === NAME && PASSES_LINES.test(line) ? NAME : undefined;
}
