// Unified diffs, as git and diff print them, and as models write them: with wrong line counts, or none.

import { type DiffHeader, namesIn } from "./diff-names.js";
import { addLine, badLine, type FilePatch, type Hunk, NO_SIGN, withoutEmptyEnd } from "./file-patch.js";

const HUNK_HEADER = /^@@ ?-(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? ?@@/;
const DIFF_COMMAND = /^diff (--git |--cc |--combined |-\w|--\w)/;
/** What follows the last hunk in Markdown, a here-document, a mail or a log. Anything may come after it. */
const END_OF_DIFF = /^(```|~~~|EOF\s*$|From [0-9a-f]{40} |commit [0-9a-f]{7}|Index: |<\/\w+>\s*$)/;
const UNSUPPORTED: [line: RegExp, what: string][] = [
  [/^(GIT binary patch|Binary files .* differ)/, "a binary file"],
  [/^((old|new|(new|deleted) file) mode|index \S+) 1[26]0000/, "a symlink or a submodule"],
  [/^(diff --cc |diff --combined |@@@ )/, "a merge"],
];

const hasNames = (lines: readonly string[], at: number): boolean =>
  /^--- ./.test(lines[at] ?? "") && /^\+\+\+ ./.test(lines[at + 1] ?? "");

export const startsFile = (lines: readonly string[], at: number): boolean =>
  DIFF_COMMAND.test(lines[at] ?? "") || hasNames(lines, at);

/** Reads each file's part from line `first` on. Text between the parts is ignored, unless it looks like a lost change. */
export function parseUnified(lines: readonly string[], first: number): FilePatch[] {
  const files: FilePatch[] = [];
  let inProse = true;
  for (let at = first; at < lines.length; ) {
    const line = lines[at] ?? "";
    checkSupported(lines, at);
    if (startsFile(lines, at)) {
      const file: FilePatch = { hunks: [] };
      at = readHeader(lines, at, file);
      while (lines[at]?.startsWith("@@")) at = readHunk(lines, at, file);
      files.push(file);
      inProse = false;
      continue;
    }
    inProse ||= END_OF_DIFF.test(line) || isSignature(lines, at);
    if (line.startsWith("@@") || (!inProse && /^[-+]/.test(line))) {
      throw badLine(lines, at, "belongs to no file's hunks. Check the lines before it.");
    }
    at++;
  }
  return files;
}

/** `git format-patch` ends a mail with this line and its version. */
const isSignature = (lines: readonly string[], at: number): boolean =>
  /^-- ?$/.test(lines[at] ?? "") && /^\d+\.\d/.test(lines[at + 1] ?? "");

function checkSupported(lines: readonly string[], at: number): void {
  const [, what] = UNSUPPORTED.find(([pattern]) => pattern.test(lines[at] ?? "")) ?? [];
  if (what) throw badLine(lines, at, `is about ${what}, which patch cannot change. Use git apply in a shell.`);
}

/** Each `read` function returns the index of the first line that it has not read. */
function readHeader(lines: readonly string[], start: number, file: FilePatch): number {
  const header: DiffHeader = {};
  let at = start;
  for (; !hasNames(lines, at); at++) {
    checkSupported(lines, at);
    const line = (lines[at] ?? "").trimEnd();
    const [, keyword, rest = ""] =
      /^((?:rename|copy) (?:from|to)|(?:old|new|new file|deleted file) mode|(?:\w*similarity )?index) (.*)/.exec(
        line,
      ) ?? [];
    if (at === start) {
      if (line.startsWith("diff --git ")) header.git = line.slice("diff --git ".length);
      else header.folders = true;
    } else if (!keyword) break;
    else if (keyword.endsWith("from")) [header.source, file.copy] = [rest, keyword === "copy from"];
    else if (keyword.endsWith("to")) header.target = rest;
    else if (keyword === "deleted file mode") header.deleted = true;
    else if (keyword.startsWith("new")) {
      file.executable = rest.endsWith("755");
      header.created ||= keyword === "new file mode";
    }
  }
  if (hasNames(lines, at)) [header.old, header.fresh] = [lines[at++]?.slice(4), lines[at++]?.slice(4)];
  Object.assign(file, namesIn(header));
  return skipBlank(lines, at);
}

function readHunk(lines: readonly string[], header: number, file: FilePatch): number {
  const [, line, oldCount = "1", newCount = "1"] = HUNK_HEADER.exec(lines[header] ?? "") ?? [];
  const hunk: Hunk = { lines: [] };
  if (line) hunk.start = Math.max(0, Number(line) - (oldCount === "0" ? 0 : 1));
  const start = header + 1;
  const end = (line && countedEnd(lines, start, Number(oldCount), Number(newCount))) || apparentEnd(lines, start);
  for (let at = start; at < end; at++) if (!addLine(hunk, lines[at] ?? "")) throw badLine(lines, at, NO_SIGN);
  file.hunks.push(hunk);
  return skipBlank(lines, end);
}

/** Where the hunk ends by its header's counts, if those are right. */
function countedEnd(lines: readonly string[], start: number, oldCount: number, newCount: number): number | undefined {
  let [at, old, fresh] = [start, oldCount, newCount];
  for (; old > 0 || fresh > 0 || lines[at]?.startsWith("\\ "); at++) {
    const sign = lines[at] === "" ? " " : lines[at]?.[0];
    // "--- x" and "+++ y" can be a removed and an added line, but not where they look like a header in every way.
    const isHeader = hasNames(lines, at) && lines[at + 2]?.startsWith("@@") && /^--- \S+(\t|$)/.test(lines[at] ?? "");
    if (!sign || !" -+\\".includes(sign) || isHeader) return undefined;
    if (sign === " " || sign === "-") old--;
    if (sign === " " || sign === "+") fresh--;
  }
  const next = skipBlank(lines, at);
  const goesOn = /^[-+ ]/.test(lines[next] ?? "") && !hasNames(lines, next) && !isSignature(lines, next);
  // An empty line at the end of the patch's text is no line of context.
  return old === 0 && fresh === 0 && !goesOn ? withoutEmptyEnd(lines, start, at) : undefined;
}

/** Where the next hunk, file or piece of prose begins. */
function apparentEnd(lines: readonly string[], start: number): number {
  const ends = (line: string, at: number) => line.startsWith("@@") || END_OF_DIFF.test(line) || startsFile(lines, at);
  let at = start;
  while (at < lines.length && !ends(lines[at] ?? "", at) && !isSignature(lines, at)) at++;
  return withoutEmptyEnd(lines, start, at);
}

function skipBlank(lines: readonly string[], start: number): number {
  let at = start;
  while (lines[at]?.trim() === "") at++;
  return at;
}
