// Which files the header of a unified diff names.

import { type FilePatch, PatchError } from "./file-patch.js";

/** The lines that come before a file's hunks, without their keywords. */
export interface DiffHeader {
  /** What follows `diff --git `. */
  git?: string;
  /** The `diff` program made this part, from two folders. */
  folders?: boolean;
  /** What follows `--- ` and `+++ `. */
  old?: string;
  fresh?: string;
  /** From `rename from` and `rename to`, or the same for a copy. These have no prefix. */
  source?: string;
  target?: string;
  created?: boolean;
  deleted?: boolean;
}

const ESCAPED = "\x07\b\t\n\v\f\r";
const BACKUP = /(\.(orig|original|old|new|bak)|~)$/;
/** `diff -N` gives a missing file the time zero. */
const NO_FILE = /^(\/?dev\/null|nul)(\s|$)|\t(1970-01-01|1969-12-31) \d\d:\d\d:00(\.0+)? /i;

export function namesIn(header: DiffHeader): Pick<FilePatch, "from" | "to"> {
  const { git, old, fresh, source, target } = header;
  if (source && target) return { from: unquoted(source), to: unquoted(target) };
  const created = header.created || NO_FILE.test(old ?? "");
  const deleted = header.deleted || NO_FILE.test(fresh ?? "");
  const given = [old, fresh].map((name) =>
    name === undefined || /^(\/?dev\/null|nul)(\s|$)/i.test(name) ? "" : nameIn(name),
  );
  const [a = "", b = ""] = given[0] && given[1] ? given : (halvesOf(git) ?? given);
  const [from, to] = a && b ? withoutPrefixes(a, b, header) : [a, b].map((name) => name.replace(/^[ab]\//, ""));
  if ((!created && !from) || (!deleted && !to) || (created && deleted)) {
    throw new PatchError('A part of the patch names no file. Start it with "--- a/path" and "+++ b/path".');
  }
  return { from: created ? undefined : from, to: deleted ? undefined : to };
}

function withoutPrefixes(a: string, b: string, { git, folders }: DiffHeader): [string, string] {
  if (a === b) return [a, b];
  const [x = "", y = ""] = [a, b].map((name) => name.slice(name.search(/[\\/]/) + 1));
  if (/^a[\\/]/.test(a) && /^b[\\/]/.test(b)) return sameFile(x, y) ?? [x, y];
  // git's settings can choose other prefixes.
  if (x === y && (git || folders || /^(old|orig|original|before)\//.test(a))) return [x, y];
  const same = sameFile(a, b) ?? sameFile(a.replace(/^a\//, ""), b) ?? sameFile(a, b.replace(/^b\//, ""));
  if (same) return same;
  const choices =
    "To change one file, name it in both. To rename it, put a/ before the old path and b/ before the new.";
  throw new PatchError(`The patch has "--- ${a.slice(0, 200)}" but "+++ ${b.slice(0, 200)}". ${choices}`);
}

/** The file's name twice, if the names are equal or one is the other's backup. */
function sameFile(a: string, b: string): [string, string] | undefined {
  if (a === b || a.replace(BACKUP, "") === b) return [b, b];
  return b === `${a}.new` ? [a, a] : undefined;
}

/** The two names after `diff --git`. They may hold spaces, but are equally long unless the file is renamed. */
function halvesOf(git = ""): string[] | undefined {
  const middle = (git.length - 1) / 2;
  return git[middle] === " " ? [git.slice(0, middle), git.slice(middle + 1)].map(unquoted) : undefined;
}

/** A name without the time or revision that follows it. */
const nameIn = (text: string): string => unquoted(text.replace(/(\t| \d{4}-\d\d-\d\d \d\d:\d\d:\d\d).*/s, "").trim());

/** git quotes an unusual name as C does, with its UTF-8 bytes in octal. */
function unquoted(name: string): string {
  if (!/^".*"$/s.test(name)) return name;
  return name.slice(1, -1).replace(/((?:\\[0-3][0-7]{2})+)|\\(.)/gs, (_, octal: string | undefined, letter: string) => {
    if (!octal) return ESCAPED["abtnvfr".indexOf(letter)] ?? letter;
    const bytes = octal.split("\\").slice(1);
    return new TextDecoder().decode(Uint8Array.from(bytes, (byte) => Number.parseInt(byte, 8)));
  });
}
