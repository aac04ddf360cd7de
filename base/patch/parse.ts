// The one reading of a patch. Rules and batches share it with the tool, so they see exactly the files that it changes.

import { ENVELOPE_START, parseEnvelope } from "./envelope.js";
import { type FilePatch, PatchError } from "./file-patch.js";
import { parseUnified, startsFile } from "./unified.js";

/** Far more than a model writes in one call, and little enough to read while other calls wait. */
const MAX_CHARS = 5_000_000;
const MAX_LINES = 200_000;
const MAX_FILES = 1000;

/**
 * Reads a unified diff or an envelope, and ignores any prose or code fence around it.
 * @throws PatchError
 */
export function parsePatch(text: string): FilePatch[] {
  const tooLarge = () =>
    new PatchError(
      `A patch holds at most ${MAX_CHARS} characters, ${MAX_LINES} lines and ${MAX_FILES} files. Split it.`,
    );
  if (text.length > MAX_CHARS) throw tooLarge();
  if (!text.isWellFormed()) throw new PatchError("The patch has half of a surrogate pair. Send whole characters.");
  // A patch that was saved with CRLF has it on its first line. git's diff of a CRLF file has it only inside the hunks.
  const end = !text.includes("\n") ? "\r" : /^[^\n]*\r\n/.test(text) ? /\r?\n/ : "\n";
  const given = text.replace(/^\ufeff/, "").split(end, MAX_LINES + 1);
  if (given.length > MAX_LINES) throw tooLarge();

  const lines = dedented(given);
  const first = lines.findIndex((line, at) => ENVELOPE_START.test(line) || startsFile(lines, at));
  const files = first < 0 ? [] : (startsFile(lines, first) ? parseUnified : parseEnvelope)(lines, first);
  if (files.length > MAX_FILES) throw tooLarge();
  if (files.length > 0) return files;
  throw new PatchError(
    'The patch names no file. Start each file with "--- a/path" and "+++ b/path", or with "*** Update File: path" ' +
      'between "*** Begin Patch" and "*** End Patch".',
  );
}

/** Takes off the indentation of a patch that is indented as a whole. */
function dedented(lines: string[]): string[] {
  const filled = lines.filter((line) => line.trim() !== "");
  const [indent] = /^[ \t]+/.exec(filled[0] ?? "") ?? [];
  if (!indent) return lines;
  if (filled.every((line) => line.startsWith(indent))) return lines.map((line) => line.slice(indent.length));
  return lines.with(lines.indexOf(filled[0] ?? ""), filled[0]?.trimStart() ?? "");
}
