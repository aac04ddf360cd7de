// The "*** Begin Patch" format, on which OpenAI's models are trained.

import { addLine, badLine, type FilePatch, type Hunk, NO_SIGN, PatchError, withoutEmptyEnd } from "./file-patch.js";

export const ENVELOPE_START = /\*\*\* Begin Patch[ *]*\r?$|^\*\*\* (?:Add|Update|Delete) File:/i;
const MARKER = /^\*\*\* (?:(add|update|delete) file:|(move) to:|(begin|end) patch|(end of file))/i;
const LINE_NUMBERS = /^-(\d+)(?:,(\d+))? \+\d+(?:,\d+)? @@/;

/** Reads the envelopes that start at line `first`. Text between and after them is ignored. */
export function parseEnvelope(lines: readonly string[], first: number): FilePatch[] {
  const files: FilePatch[] = [];
  let open = !/Begin Patch/i.test(lines[first] ?? "") ? undefined : true;
  let file: FilePatch | undefined;
  for (let at = open ? first + 1 : first; at < lines.length; ) {
    const line = lines[at] ?? "";
    const [marker = "", action, move, edge] = MARKER.exec(line) ?? [];
    const path = line.slice(marker.length).trim();
    if ((action || move) && path === "") throw badLine(lines, at, "names no file.");
    if (action) {
      const verb = action.toLowerCase();
      file = { from: verb === "add" ? undefined : path, to: verb === "delete" ? undefined : path, hunks: [] };
      files.push(file);
    } else if (edge) [open, file] = [edge.toLowerCase() === "begin", undefined];
    else if (move) {
      if (!file?.from || !file.to) throw badLine(lines, at, 'must follow "*** Update File:".');
      file.to = path;
    } else if (marker) Object.assign(file?.hunks.at(-1) ?? {}, { atEnd: true });
    else if (file) {
      at = readHunks(lines, at, file);
      continue;
    } else if (open && line.trim() !== "") {
      throw badLine(lines, at, 'should be "*** Add File:", "*** Update File:" or "*** Delete File:", and a path.');
    }
    at++;
  }
  if (open) throw new PatchError('The patch has no "*** End Patch", so it may have been cut off. Send all of it.');
  return files;
}

/** Reads up to the next marker, and returns that line's index. */
function readHunks(lines: readonly string[], start: number, file: FilePatch): number {
  let end = start;
  while (end < lines.length && !MARKER.test(lines[end] ?? "")) end++;
  let hunk: Hunk | undefined;
  for (let at = start, last = withoutEmptyEnd(lines, start, end); at < last; at++) {
    const line = lines[at] ?? "";
    const isHeader = line.startsWith("@@");
    if (!hunk || (isHeader && hunk.lines.length > 0)) {
      hunk = { lines: [] };
      file.hunks.push(hunk);
    }
    if (isHeader) readHeader(hunk, line.slice(2).trim());
    else if (!file.from && !/^(\+|\\ |\r?$)/.test(line)) {
      throw badLine(lines, at, "does not start with +, as every line of a new file must.");
    } else if (!addLine(hunk, line)) throw badLine(lines, at, NO_SIGN);
  }
  return end;
}

/** After `@@` comes a line that the hunk follows or, from a model that mixes the formats, line numbers. */
function readHeader(hunk: Hunk, rest: string): void {
  const [, line, count] = LINE_NUMBERS.exec(rest) ?? [];
  const anchor = rest.replace(/(^| )@@$/, "");
  if (line) hunk.start = Math.max(0, Number(line) - (count === "0" ? 0 : 1));
  else if (!/^[ .…]*$/.test(anchor)) {
    hunk.anchors ??= [];
    hunk.anchors.push(anchor);
  }
}
