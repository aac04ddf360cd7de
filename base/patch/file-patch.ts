// What a patch says, in whichever format it was written.

interface HunkLine {
  sign: " " | "-" | "+";
  /** Without its line end, except for a carriage return that the patch's other lines lack. */
  text: string;
}

export interface Hunk {
  lines: HunkLine[];
  /** The number of lines before the hunk in the old file, if the patch says so. */
  start?: number;
  /** Lines that come before the hunk in the file, such as its class and then its method. */
  anchors?: string[];
  /** The hunk ends where the file does. */
  atEnd?: boolean;
  /** Whether the new file ends in a line break, if the patch says so. */
  finalBreak?: boolean;
}

/** One file's part of a patch. `from` is absent for a new file, and `to` for a deleted one. */
export interface FilePatch {
  from?: string;
  to?: string;
  /** `from` stays as it is. */
  copy?: boolean;
  executable?: boolean;
  hunks: Hunk[];
}

/** The text is no patch, or has more than one reading. The message is for a model. */
export class PatchError extends Error {}

export function badLine(lines: readonly string[], index: number, problem: string): PatchError {
  return new PatchError(`Line ${index + 1} of the patch, ${JSON.stringify(lines[index]?.slice(0, 80))}, ${problem}`);
}

export const NO_SIGN = "does not start with a space, - or +, as every line of a hunk must.";

/**
 * Adds a line of a patch to its hunk, or returns false if it is no such line. An empty line is context whose space was
 * trimmed.
 */
export function addLine(hunk: Hunk, line: string): boolean {
  const sign = line === "" || line === "\r" ? " " : line[0];
  if (sign === " " || sign === "-" || sign === "+") hunk.lines.push({ sign, text: line.slice(1) });
  // "\ No newline at end of file", in any language, is about the line before it.
  else if (line.startsWith("\\ ")) Object.assign(hunk, { atEnd: true, finalBreak: finalBreakAfterMark(hunk) });
  else return false;
  return true;
}

function finalBreakAfterMark({ lines, finalBreak }: Hunk): boolean | undefined {
  const sign = lines.at(-1)?.sign;
  return sign === "+" ? false : sign === "-" ? (finalBreak ?? true) : undefined;
}

/** Where the lines from `start` to `end` end without their last empty ones, which only set a hunk off from the next. */
export function withoutEmptyEnd(lines: readonly string[], start: number, end: number): number {
  let last = end;
  while (last > start && /^\r?$/.test(lines[last - 1] ?? "")) last--;
  return last;
}
