import { diffArrays } from "diff";
import { LINE_END } from "./lines.js";

/** Limits on the diff that matches new lines to old. It only chooses line ends, which is not worth a long search. */
const MAX_ALIGNED_CHANGES = 1000;
const MAX_ALIGNED_CHARS = 1_000_000;

/**
 * Gives `text`, which has `\n` line ends, the line ends of `original`. Where those are mixed, an unchanged line keeps
 * its own.
 */
export function withEndsOf(original: string, text: string): string {
  const [usual = "\n", ...others] = endsByUse(original);
  const lines = text.split("\n");
  const changes =
    others.length > 0 &&
    Math.max(original.length, text.length) <= MAX_ALIGNED_CHARS &&
    diffArrays(original.split(LINE_END), lines, { maxEditLength: MAX_ALIGNED_CHANGES });
  if (!changes) return lines.join(usual);

  const oldEnds = original.match(LINE_END) ?? [];
  const ends: string[] = [];
  let next = 0;
  for (const { added, removed, count } of changes) {
    for (let index = 0; index < count && !removed; index++) ends.push(added ? usual : (oldEnds[next + index] ?? usual));
    if (!added) next += count;
  }
  const endOf = (index: number): string =>
    // A CR and then an empty line's LF would read as one line end.
    ends[index] === "\r" && lines[index + 1] === "" && ends[index + 1] === "\n" && index < lines.length - 2
      ? "\r\n"
      : (ends[index] ?? usual);
  return lines.map((line, index) => (index < lines.length - 1 ? line + endOf(index) : line)).join("");
}

/** The line ends that occur, the most common first. */
function endsByUse(text: string): string[] {
  const counts = { "\n": 0, "\r\n": 0, "\r": 0 };
  for (let index = 0; index < text.length; index++) {
    if (text[index] === "\n") counts[text[index - 1] === "\r" ? "\r\n" : "\n"]++;
    else if (text[index] === "\r" && text[index + 1] !== "\n") counts["\r"]++;
  }
  const used = Object.entries(counts).filter(([, count]) => count > 0);
  return used.sort(([, a], [, b]) => b - a).map(([end]) => end);
}
