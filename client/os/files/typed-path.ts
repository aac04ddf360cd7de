// Works out which path a model meant. Every file tool does this first, and then holds the result against the roots.

import { readdir } from "node:fs/promises";
import { basename, dirname, join, sep } from "node:path";
import { foldLookAlikes, percentDecoded, spellingsOf } from "../../../base/paths/spelling.js";
import { isToolError } from "../../../protocol/tool-error.js";
import { lstatIfThere } from "./entries.js";
import { nativePath, thisSystem } from "./native-path.js";
import { invalid, refusal, showPath } from "./refusals.js";
import type { Roots } from "./roots.js";

/** The most names in one path that are replaced by look-alikes. Symlinks could otherwise keep that going for ever. */
const MAX_RESPELT_NAMES = 32;

/** What is on disk for one spelling of a path. */
interface Probe {
  /** The path, with each look-alike name spelt as it is on disk. */
  path: string;
  /** How many of its last names do not exist. Outside the roots that is not looked up, and counts as infinite. */
  missing: number;
}

/** A spelling under which something exists wins, the literal one first. Otherwise the clean spelling is meant. */
export async function meantPath(roots: Roots, typed: string): Promise<string> {
  const spellings = spellingsOf(typed);
  const clean = spellings.pop() ?? typed;
  if (/^~(\/|$)/.test(clean) && (await probe(roots, "./~")).missing === 0) {
    const choices = `Write ./${showPath(clean)} for that, or an absolute path for the home folder.`;
    throw invalid(`${showPath(typed)} is ambiguous, since the workspace has an entry named ~. ${choices}`);
  }
  const others: Probe[] = [];
  for (const spelling of spellings) {
    const other = await probeIfValid(roots, spelling);
    if (other.missing === 0) return other.path;
    others.push(other);
  }
  const found = await probe(roots, nativePath(clean, thisSystem()));
  if (found.missing === 0) return found.path;
  // A new file, in a folder whose name really has the blanks or backslashes.
  const inOddFolder = others.find(({ path, missing }) => missing === 1 && basename(path) === basename(found.path));
  if (inOddFolder && found.missing > 1) return inOddFolder.path;
  await refuseMistake(roots, clean);
  return found.path;
}

async function probeIfValid(roots: Roots, path: string): Promise<Probe> {
  try {
    return await probe(roots, nativePath(path, thisSystem()));
  } catch (thrown) {
    if (!isToolError(thrown)) throw thrown;
    return { path, missing: Infinity };
  }
}

async function probe(roots: Roots, path: string, respelt = 0): Promise<Probe> {
  const entry = await roots.entryAt(path);
  if (!roots.contains(entry)) {
    const inRoot = respelt === 0 && underLookAlikeRoot(roots, entry);
    return inRoot ? probe(roots, inRoot, 1) : { path, missing: Infinity };
  }
  const missing: string[] = [];
  let folder = entry;
  // An entry that cannot be looked at counts as existing, so that the tool reports why.
  while (roots.contains(folder) && !(await lstatIfThere(folder).catch(() => true))) {
    missing.unshift(basename(folder));
    folder = dirname(folder);
  }
  const [name, ...rest] = missing;
  const twin = name && respelt < MAX_RESPELT_NAMES && (await lookAlikeIn(roots, folder, name));
  return twin ? probe(roots, join(folder, twin, ...rest), respelt + 1) : { path, missing: missing.length };
}

/** `path` with its start spelt as the root that it looks like. */
function underLookAlikeRoot(roots: Roots, path: string): string | undefined {
  const names = path.split(sep);
  const folded = (parts: string[]) => foldLookAlikes(parts.join("/"));
  const root = roots.folders
    .map((folder) => folder.split(sep))
    .find((parts) => folded(parts) === folded(names.slice(0, parts.length)));
  return root && [...root, ...names.slice(root.length)].join(sep);
}

async function lookAlikeIn(roots: Roots, folder: string, name: string): Promise<string | undefined> {
  if (!roots.contains(folder)) return undefined;
  const wanted = foldLookAlikes(name);
  const twins = (await readdir(folder).catch(() => [])).filter((other) => foldLookAlikes(other) === wanted);
  if (twins.length <= 1) return twins[0];
  const pathOf = (each: string) => roots.nameOf(join(folder, each));
  const choices = twins.slice(0, 5).map((twin) => spelledOut(pathOf(twin)));
  throw refusal(
    "ambiguous",
    pathOf(name),
    `looks like several names. Give one, with its quotes: ${choices.join(", ")}`,
  );
}

/** A quoted path in which every character beyond ASCII is an escape. `spellingsOf` reads it back. */
const spelledOut = (path: string): string =>
  JSON.stringify(path).replace(/[^ -~]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

/** Ways to start a path that no file tool follows. */
const UNSUPPORTED_STARTS: [start: RegExp, problem: string][] = [
  [/^[a-z][a-z\d+.-]+:\/\//i, "is a URL, not a path on this machine"],
  [/^~[a-z_][\w.-]*\//i, "starts at a named user's home folder, which is not looked up"],
  [/^(\$[A-Z_]{2,}|\$\{[^/]+\}|\$\([^/]+\)|\$env:\w+|%\w+%)\//, "starts with a variable, which is not expanded"],
  [/^@\//, "starts with an import alias"],
];

/** Refuses a path at which nothing exists, if it is more likely a mistake than the name for a new file. */
async function refuseMistake(roots: Roots, path: string): Promise<void> {
  if (path.startsWith("./")) return;
  const exists = async (other: string) => (await probeIfValid(roots, other)).missing === 0;
  const ifLiteral = /^[/~]/.test(path) ? "" : ` If the name really is so, write ${showPath(`./${path}`)}.`;
  const [firstName = ""] = path.split("/");
  const problem =
    !thisSystem().windows && /^[a-z]:\//i.test(path)
      ? "is a Windows path, and this machine does not run Windows"
      : UNSUPPORTED_STARTS.find(([start]) => start.test(path))?.[1];
  if (problem && !(await exists(`./${firstName}`))) {
    throw invalid(`${showPath(path)} ${problem}. Give a path from the workspace root, or an absolute one.${ifLiteral}`);
  }
  if (path.includes("*")) {
    throw refusal("not_found", path, `does not exist. Wildcards are not expanded in a path: use glob.${ifLiteral}`);
  }
  // A line number as compilers and links add it, the escapes of a URL, and the @ of a mention in a chat.
  const bare = percentDecoded(path.replace(/(:\d+){1,2}:?$|:\d+-\d+$|#L\d+(-L?\d+)?$/, "")).replace(/^@/, "");
  if (bare === path || bare === "") return;
  const mistakenFolder = dirname(bare) !== dirname(path) && !(await exists(dirname(path)));
  if (await exists(mistakenFolder ? dirname(bare) : bare)) {
    throw refusal("not_found", path, `does not exist. Did you mean ${showPath(bare)}?${ifLiteral}`);
  }
}
