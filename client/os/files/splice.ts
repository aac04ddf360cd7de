import { diffArrays } from "diff";
import { LINE_END } from "./lines.js";

/** The old and the new text, both with `\n` line ends, and where to replace the old. */
export interface Replacement {
  before: string;
  after: string;
  /** Ascending positions in the file's text as it is with `\n` line ends. */
  starts: readonly number[];
}

/** Limits on the diff that matches new lines to old. It only chooses line ends, which is not worth a long search. */
const MAX_ALIGNED_CHANGES = 200;
const MAX_ALIGNED_LINES = 10_000;

/**
 * Makes the replacement in `raw`, the text with its own line ends. An unchanged line keeps its end, and a new line
 * takes its neighbour's.
 */
export function splice(raw: string, { before, after, starts }: Replacement): string {
  const lines = after.split("\n");
  const origins = lineOrigins(before.split("\n"), lines);
  const toRaw = rawPositions(raw);
  const endOfLineAt = lineEnds(raw);
  const parts: string[] = [];
  let done = 0;
  for (const start of starts) {
    const from = toRaw(start);
    const to = toRaw(start + before.length);
    const ends = raw.slice(from, to).match(LINE_END) ?? [];
    const endOf = (line: number): string => ends[origins[line] ?? 0] ?? endOfLineAt(to);
    const replaced = lines.map((line, index) => (index < lines.length - 1 ? line + endOf(index) : line));
    parts.push(raw.slice(done, from), replaced.join(""));
    done = to;
  }
  return parts.join("") + raw.slice(done);
}

/** For each new line, the old line that it repeats, replaces or is put next to. */
function lineOrigins(before: string[], after: string[]): number[] {
  const changes =
    before.length <= MAX_ALIGNED_LINES && diffArrays(before, after, { maxEditLength: MAX_ALIGNED_CHANGES });
  if (!changes) return after.map((_, index) => index);
  const origins: number[] = [];
  let next = 0;
  let replaced = 0;
  for (const { added, removed, count } of changes) {
    for (let index = 0; index < count && !removed; index++) {
      origins.push(added ? Math.max(0, Math.min(next - replaced + index, next - 1)) : next + index);
    }
    if (!added) next += count;
    replaced = removed ? count : 0;
  }
  return origins;
}

/** Maps ascending positions in the `\n` text to positions in `raw`, where each CRLF is one character longer. */
function rawPositions(raw: string): (position: number) => number {
  let shift = 0;
  let pair = raw.indexOf("\r\n");
  return (position) => {
    for (; pair !== -1 && pair < position + shift; shift++) pair = raw.indexOf("\r\n", pair + 2);
    return position + shift;
  };
}

/**
 * Gives the line end that follows each of some ascending positions. An unterminated last line takes the previous line's
 * end.
 */
function lineEnds(raw: string): (position: number) => string {
  const pattern = new RegExp(LINE_END);
  let found = { index: -1, end: "\n" };
  return (position) => {
    if (found.index >= position) return found.end;
    pattern.lastIndex = position;
    const match = pattern.exec(raw);
    found = match ? { index: match.index, end: match[0] } : { index: Infinity, end: lastLineEnd(raw) };
    return found.end;
  };
}

function lastLineEnd(raw: string): string {
  const feed = raw.lastIndexOf("\n");
  if (raw.lastIndexOf("\r") > feed) return "\r";
  return raw[feed - 1] === "\r" ? "\r\n" : "\n";
}
