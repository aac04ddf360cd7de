import { FILE_HEADERS_ONLY, formatPatch, structuredPatch } from "diff";
import { type Entry, sizeOf } from "./entries.js";
import { countBreaks, lineStart, skipLines, withPlainEnds } from "./lines.js";
import { decodeText } from "./text-encoding.js";

const CONTEXT_LINES = 3;
const NO_FILE = "/dev/null";

/** The longest preview, which is more than a person will read before answering. */
const MAX_PREVIEW_CHARS = 64_000;

/** Comparing blocks the event loop, so it is bounded in input and in time. */
const MAX_COMPARED_CHARS = 2_000_000;
const MAX_COMPARE_MS = 500;

/**
 * A unified diff of two texts with `\n` line ends, or nothing if it would be too slow to make or too long to read.
 * A text is undefined where there is no file.
 */
export function unifiedDiff(
  name: string,
  old: string | undefined,
  fresh: string | undefined,
  formerName = name,
): string | undefined {
  const [before, after] = [old ?? "", fresh ?? ""];
  const [oldName, newName] = [old === undefined ? NO_FILE : formerName, fresh === undefined ? NO_FILE : name];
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

/** One entry of a preview that has several. */
export interface PreviewPart {
  /** Says what happens to the entry, and ends in a line break. */
  line: string;
  /** What to show in place of `line`, if there is room for it. */
  diff?(room: number): Promise<string | undefined>;
}

/** Lists the parts, with their diffs while there is room. Lines get room first, so that one long file hides no other. */
export async function listParts(parts: readonly PreviewPart[]): Promise<string> {
  const listed: PreviewPart[] = [];
  let room = MAX_PREVIEW_CHARS - 100;
  for (const part of parts) {
    if (part.line.length > room) break;
    room -= part.line.length;
    listed.push(part);
  }
  let shown = "";
  for (const { line, diff } of listed) {
    const lines = await diff?.(room);
    const part = lines && lines.length <= room ? lines : line;
    room -= part.length - line.length;
    shown += part;
  }
  const rest = parts.length - listed.length;
  return shown + (rest > 0 ? `@@ ${rest} more are not shown @@\n` : "");
}

/** The diff between two entries, or nothing unless each is a text file or no file. */
export async function entryDiff(name: string, from: Entry, to: Entry, room: number, formerName = name) {
  if (Math.abs(sizeOf(from) - sizeOf(to)) > room) return undefined;
  try {
    return unifiedDiff(name, await plainText(from), await plainText(to), formerName);
  } catch {
    return undefined;
  }
}

async function plainText(entry: Entry): Promise<string | undefined> {
  if (entry.kind === "none") return undefined;
  if (entry.kind !== "file") throw new TypeError("Only a file has text.");
  return withPlainEnds((await decodeText("", entry.bytes)).text);
}
