// What a search of a folder covers, and what it leaves out.

import { readdir } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { lstatIfThere } from "./entries.js";
import type { FileAccess } from "./file-access.js";
import { foundPath } from "./found.js";
import { ripgrep } from "./ripgrep.js";
import type { FindRipgrep } from "./ripgrep-program.js";
import { isInStateFolder, stateFoldersUnder } from "./state-folders.js";
import { trackedButIgnored } from "./tracked-files.js";

/** The most folders read in a search for symlinks. */
const MAX_FOLDERS = 10_000;

/** A folder to search. All paths are relative to it, with forward slashes. */
export interface Walk {
  program: FindRipgrep;
  folder: string;
  /** Make ripgrep skip exactly what git would ignore, even if the folder is not in a repository. */
  flags: string[];
  /** The paths that git tracks, but that these flags skip. */
  tracked: string[];
  signal: AbortSignal;
}

export async function planWalk(
  { roots, findRipgrep }: FileAccess,
  folder: string,
  includeIgnored: boolean,
  signal: AbortSignal,
): Promise<Walk> {
  const walk = (more: string[], tracked: string[] = []): Walk => ({
    program: findRipgrep,
    folder,
    flags: ["--hidden", "--no-ignore-dot", "--glob=!.git", ...stateFolderFlags(folder), ...more],
    tracked: tracked.filter((path) => !isInStateFolder(join(folder, path))),
    signal,
  });
  if (includeIgnored) return walk(["--no-ignore"]);
  const has = (parent: string, name: string) => lstatIfThere(join(parent, name)).catch(() => undefined);
  let inherits = false;
  for (let parent = folder; ; parent = dirname(parent)) {
    // In a repository `--no-require-git` is left out, since it makes ripgrep read ignore files above the repository's
    // top.
    if (await has(parent, ".git")) return walk([], await trackedButIgnored(folder, signal));
    if (parent !== folder && roots.contains(parent) && (await has(parent, ".gitignore"))) inherits = true;
    if (dirname(parent) === parent) return walk(["--no-require-git", ...(inherits ? [] : ["--no-ignore-parent"])]);
  }
}

/** Makes ripgrep skip the state folders under `folder`. Their names are escaped, so that they match only themselves. */
function stateFolderFlags(folder: string): string[] {
  const escaped = (name: string): string => name.replace(/[\\*?[\]{}]/g, "\\$&");
  return stateFoldersUnder(folder).map(
    (real) => `--glob=!/${relative(folder, real).split(sep).map(escaped).join("/")}/`,
  );
}

/**
 * Runs ripgrep with flags that make it print paths alone, and passes them to `take` in batches until that returns
 * false. Resolves to whether some files could not be read.
 */
export function walkFiles(walk: Walk, flags: string[], take: (found: { path: string }[]) => boolean): Promise<boolean> {
  return ripgrep({ ...walk, flags: [...walk.flags, ...flags] }, (output) => {
    const end = output.lastIndexOf(0) + 1;
    const printed = output.toString("utf8", 0, end).split("\0").slice(0, -1);
    return take(printed.map((each) => ({ path: foundPath(each) }))) && output.subarray(end);
  });
}

/** The entries that the walk skips, as ignored or for their size. ripgrep names them only in its debug log. */
export async function skippedBy(walk: Walk, flags: string[]): Promise<{ ignored: Set<string>; large: string[] }> {
  const ignored = new Set<string>();
  const large: string[] = [];
  await ripgrep({ ...walk, flags: ["--files", ...walk.flags, ...flags], log: true }, (log) => {
    const end = log.lastIndexOf("\n") + 1;
    const skips = log
      .toString("utf8", 0, end)
      .matchAll(/: ignoring (\.[\\/].+?): (?:Ignore\(IgnoreMatch\(|(\d+) bytes$)/gm);
    for (const [, path = "", size] of skips) {
      if (size) large.push(foundPath(path));
      else ignored.add(foundPath(path));
    }
    return log.subarray(end);
  });
  return { ignored, large };
}

/** The symlinks that the walk passes by, shallowest first. ripgrep's log has none that lead to folders. */
export async function linksIn({ folder, signal }: Walk, ignored: ReadonlySet<string>) {
  const links: string[] = [];
  const folders = [""];
  for (const [index, parent] of folders.entries()) {
    if (index === MAX_FOLDERS || signal.aborted) return { links, complete: false };
    for (const entry of await readdir(join(folder, parent), { withFileTypes: true }).catch(() => [])) {
      const path = parent + entry.name;
      if (ignored.has(path)) continue;
      if (entry.isSymbolicLink()) links.push(path);
      else if (entry.isDirectory()) folders.push(`${path}/`);
    }
  }
  return { links, complete: true };
}
