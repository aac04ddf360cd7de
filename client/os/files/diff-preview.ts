import { FILE_HEADERS_ONLY, formatPatch, structuredPatch } from "diff";
import { countBreaks, lineStart, skipLines } from "./lines.js";

const CONTEXT_LINES = 3;
const NO_FILE = "/dev/null";

/** The longest preview, which is more than a person will read before answering. */
export const MAX_PREVIEW_CHARS = 64_000;

/** Comparing blocks the event loop, so it is bounded in input and in time. */
const MAX_COMPARED_CHARS = 2_000_000;
const MAX_COMPARE_MS = 500;

/**
 * A unified diff of two texts with `\n` line ends, or nothing if it would be too slow to make or too long to read.
 * A text is undefined where there is no file.
 */
export function unifiedDiff(name: string, old: string | undefined, fresh: string | undefined): string | undefined {
  const [before, after] = [old ?? "", fresh ?? ""];
  const [oldName, newName] = [old === undefined ? NO_FILE : name, fresh === undefined ? NO_FILE : name];
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before.charCodeAt(head) === after.charCodeAt(head)) head++;
  let tail = 0;
  while (tail < shorter - head && before.at(-1 - tail) === after.at(-1 - tail)) tail++;

  // Only the lines around the change are compared, so that a small edit to a large file is cheap.
  const start = lineStart(before, head, CONTEXT_LINES);
  const rest = before.length - skipLines(before, before.length - tail, CONTEXT_LINES + 1);
  const [from, to] = [before.slice(start, before.length - rest), after.slice(start, after.length - rest)];
  if (Math.max(from.length, to.length) > MAX_COMPARED_CHARS) return undefined;
  const options = { context: CONTEXT_LINES, timeout: MAX_COMPARE_MS };
  const patch = structuredPatch(oldName, newName, from, to, undefined, undefined, options);
  if (!patch) return undefined;

  const skipped = countBreaks(before, 0, start);
  for (const hunk of patch.hunks) {
    hunk.oldStart += skipped;
    hunk.newStart += skipped;
  }
  const diff = formatPatch(patch, FILE_HEADERS_ONLY);
  return diff.length <= MAX_PREVIEW_CHARS ? diff.toWellFormed() : undefined;
}

/** The preview of a change whose diff is too large: the old text and then the new text, each shown once. */
export function replacementPreview(heading: string, before: string, after: string): string {
  return `@@ Too large for a diff. ${heading} @@\n${marked("-", before)}${marked("+", after)}`;
}

function marked(sign: string, text: string): string {
  if (text === "") return "";
  // A quarter of the limit, since there are two texts and the `+` or `-` can double the length of short lines.
  const shown = text.slice(0, MAX_PREVIEW_CHARS / 4 - 200);
  const cut = shown.length < text.length ? `@@ ${text.length - shown.length} more characters are not shown @@\n` : "";
  return `${sign}${shown.toWellFormed().replaceAll("\n", `\n${sign}`)}\n${cut}`;
}
