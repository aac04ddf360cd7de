// Applies a patch's hunks to one file's text.

import type { Hunk } from "../../../base/patch/file-patch.js";
import { type PlacedHunk, placeHunks } from "./hunk-places.js";
import { countBreaks, LINE_END, withPlainEnds } from "./lines.js";
import { refusal } from "./refusals.js";

/** Each line of a patched file is held as a string of its own. */
const MAX_LINES = 1_000_000;

/** A run of removed and added lines, at an index of the old file. */
interface Splice {
  hunk: number;
  at: number;
  removed: number;
  added: string[];
}

/**
 * Applies the hunks to `raw`, a text with its own line ends. An unchanged line keeps its end, and a new line takes its
 * neighbour's.
 */
export function applyHunks(name: string, raw: string, given: readonly Hunk[]): string {
  const text = withPlainEnds(raw);
  if (countBreaks(text) > MAX_LINES) throw refusal("too_large", name, `has over ${MAX_LINES} lines. Use edit.`);
  const lines = text.split("\n");
  const hadFinalBreak = lines.at(-1) === "";
  if (hadFinalBreak) lines.pop();
  const placed = placeHunks(name, lines, given.map(withPlainLines));

  const ends = raw.match(LINE_END) ?? [];
  const endOf = (index: number): string => ends[Math.max(0, index)] ?? ends.at(-1) ?? "\n";
  const parts: string[] = [];
  let done = 0;
  const keepUntil = (end: number): void => {
    for (; done < end; done++) parts.push(lines[done] ?? "", endOf(done));
  };
  let previous: Splice | undefined;
  for (const splice of placed.flatMap(splicesOf).sort((a, b) => a.at - b.at || a.removed - b.removed)) {
    const { hunk, at, removed, added } = splice;
    if (at < done) {
      throw refusal("no_match", name, `has line ${at + 1} changed by hunks ${previous?.hunk} and ${hunk}. Merge them.`);
    }
    keepUntil(at);
    for (const [index, line] of added.entries()) parts.push(line, endOf(at + Math.min(index, removed - 1)));
    done += removed;
    previous = splice;
  }
  keepUntil(lines.length);

  const finalBreak = placed.findLast(({ end }) => end === lines.length)?.hunk.finalBreak ?? hadFinalBreak;
  if (!finalBreak) parts.pop();
  // A CR and then an empty line's LF would read as one line end.
  return parts
    .map((part, at) => (part === "\r" && parts[at + 1] === "" && parts[at + 2] === "\n" ? "\r\n" : part))
    .join("");
}

/** The text of a new file, with the line ends that the patch gives it. */
export function createdText(name: string, hunks: readonly Hunk[]): string {
  const lines = hunks.flatMap((hunk) => hunk.lines);
  if (lines.some(({ sign, text }) => sign === "-" || (sign === " " && text !== ""))) {
    throw refusal("no_match", name, "is a new file, so every line of its hunk must start with +.");
  }
  const text = lines.map((line) => `${line.text}\n`).join("");
  return hunks.at(-1)?.finalBreak === false ? text.slice(0, -1) : text;
}

/** git leaves a file's carriage returns and its byte-order mark in the lines of a diff. */
function withPlainLines(hunk: Hunk): Hunk {
  const lines = hunk.lines.flatMap(({ sign, text }) => {
    const bare = (hunk.start ? text : text.replace(/^\ufeff/, "")).replace(/\r$/, "");
    return bare.split("\r").map((part) => ({ sign, text: part }));
  });
  const endsInReturn = hunk.finalBreak === false && hunk.lines.at(-1)?.text.endsWith("\r");
  return { ...hunk, lines, finalBreak: endsInReturn || hunk.finalBreak };
}

function splicesOf({ hunk, start }: PlacedHunk, index: number): Splice[] {
  const splices: Splice[] = [];
  let open: Splice | undefined;
  let at = start;
  for (const { sign, text } of hunk.lines) {
    if (sign === " ") open = undefined;
    else {
      if (!open) {
        open = { hunk: index + 1, at, removed: 0, added: [] };
        splices.push(open);
      }
      if (sign === "+") open.added.push(text);
      else open.removed++;
    }
    if (sign !== "+") at++;
  }
  return splices;
}
