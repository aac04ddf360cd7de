// Finds where each hunk of a patch belongs. Models get line numbers wrong, so a hunk's lines decide, and its numbers only
// choose among the places that fit. A hunk that could belong in two places is refused.

import type { Hunk } from "../../../base/patch/file-patch.js";
import type { ToolError } from "../../../protocol/tool-error.js";
import { LineIndex } from "./line-index.js";
import { describeMiss } from "./nearest-text.js";
import { counted, refusal } from "./refusals.js";

/** A hunk with the indexes at which its old lines start and end in the file. */
export interface PlacedHunk {
  hunk: Hunk;
  start: number;
  end: number;
}

interface Candidate extends PlacedHunk {
  /** Later starts that fit as well. */
  rivals: number[];
}

type Refuse = (category: string, problem: string) => ToolError;

const MAX_PLACES_NAMED = 10;

export function placeHunks(name: string, lines: readonly string[], hunks: readonly Hunk[]): PlacedHunk[] {
  const file = new LineIndex(name, lines);
  const refuser =
    (index: number): Refuse =>
    (category, problem) =>
      refusal(category, name, `does not take hunk ${index + 1} of ${hunks.length}, so no file was changed. ${problem}`);
  const placed: Candidate[] = [];
  for (const [index, hunk] of hunks.entries()) {
    const [start = 0, ...rivals] = startsOf(file, hunk, placed.at(-1), refuser(index));
    placed.push({ hunk, start, end: start + sideOf(hunk, "-").length, rivals });
  }
  for (const [index, { hunk, start, rivals }] of placed.entries()) {
    // Hunks come in the file's order, so a place after the next hunk is no rival.
    const next = placed[index + 1];
    const open = rivals.filter((rival) => !next || next.start < start || rival < next.start);
    if (open.length === 0 || hunk.lines.every(({ sign }) => sign === " ")) continue;
    const numbers = [start, ...open].slice(0, MAX_PLACES_NAMED).map((each) => each + 1);
    const problem = `It fits in ${open.length + 1} places, at lines ${numbers.join(", ")}. Add more lines of context.`;
    throw refuser(index)("ambiguous", problem);
  }
  return placed;
}

/** The hunk's old lines, for `-`, or its new lines, for `+`. */
const sideOf = ({ lines }: Hunk, side: "-" | "+"): string[] =>
  lines.filter(({ sign }) => sign === " " || sign === side).map(({ text }) => text);

/** The places at which a hunk may start. There is at least one. */
function startsOf(file: LineIndex, hunk: Hunk, previous: PlacedHunk | undefined, refuse: Refuse): number[] {
  const old = sideOf(hunk, "-");
  const last = file.lines.length - old.length;
  if (hunk.start !== undefined) {
    // If the previous hunk was found some lines off its number, this one is likely to be as far off.
    const drift = previous?.hunk.start === undefined ? 0 : previous.start - previous.hunk.start;
    const stated = [hunk.start + drift, hunk.start].find((at) => at >= 0 && at <= last && file.hasAt(old, at));
    if (stated !== undefined) return [stated];
  }
  if (hunk.atEnd && file.hasAt(old, last)) return [last];

  const from = previous ? firstAfter(previous, hunk) : 0;
  const { anchors, lastFound } = anchorsOf(file, hunk);
  // An anchor before the previous hunk, such as the class that both are in, says nothing of where this hunk goes.
  const anchor = anchors[0] !== undefined && anchors[0] >= from ? anchors[0] : undefined;
  if (old.length === 0) {
    if (anchor !== undefined && lastFound) return anchors.map((each) => each + 1);
    if (last === 0 || hunk.lines.length === 0) return [from];
    if (hunk.start !== undefined)
      throw refuse("no_match", `It adds after line ${hunk.start}, but the file has ${counted(last, "line")}.`);
    throw refuse("ambiguous", "It only adds lines, and does not say where. Give the lines around them as context.");
  }

  const all = file.findAll(old);
  if (all.length === 0) throw refuse("no_match", whyMissing(file, hunk));
  const later = all.filter((start) => start >= (anchor ?? from));
  if (anchor === undefined) return later.length > 0 ? later : all;
  if (later.length > 0) return lastFound ? firstFromEach(anchors, later) : later;
  throw refuse("no_match", `Its lines are not after its @@ line, which is line ${anchor + 1} of the file.`);
}

/** The lines that a hunk's `@@` lines can lead to, each inside the one before. One that is not in the file is passed over. */
function anchorsOf(file: LineIndex, hunk: Hunk): { anchors: number[]; lastFound: boolean } {
  let anchors: number[] = [];
  let lastFound = false;
  for (const text of hunk.anchors ?? []) {
    const found = file.findAnchors(text, anchors[0] ?? 0);
    lastFound = found.length > 0;
    if (lastFound) anchors = anchors.length > 0 ? firstFromEach(anchors, found) : found;
  }
  return { anchors, lastFound };
}

/** For each of `starts`, the first of `places` that is not before it. Both lists ascend, and so does the result. */
function firstFromEach(starts: readonly number[], places: readonly number[]): number[] {
  let passed = 0;
  return places.filter((place) => {
    const before = passed;
    while ((starts[passed] ?? Infinity) <= place) passed++;
    return passed > before;
  });
}

/** The first start at which `hunk` follows `previous`. Neighbours may share their context. */
function firstAfter(previous: PlacedHunk, hunk: Hunk): number {
  const { lines } = previous.hunk;
  const trailing = lines.length - 1 - lines.findLastIndex(({ sign }) => sign !== " ");
  const leading = Math.max(
    0,
    hunk.lines.findIndex(({ sign }) => sign !== " "),
  );
  return Math.max(Math.min(previous.start + 1, previous.end), previous.end - trailing - leading);
}

function whyMissing(file: LineIndex, hunk: Hunk): string {
  if (file.lines.length === 0) return "The file is empty.";
  const [old, fresh] = [sideOf(hunk, "-"), sideOf(hunk, "+")];
  const absent = old.find((text) => file.findAll([text]).length === 0);
  const cause =
    absent === undefined
      ? "Its lines are in the file, but not together in this order."
      : `The file has no line ${JSON.stringify(absent.slice(0, 200))}.`;
  const applied = hunk.lines.some(({ sign }) => sign === "+") && file.findAll(fresh).length > 0;
  const advice = applied
    ? "It seems to have been applied already."
    : describeMiss(file.lines.join("\n"), old.join("\n"));
  return `${cause} ${advice}`;
}
