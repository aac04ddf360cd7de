import { lstatSync, readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { sep } from "node:path";

/** Far above any file in which git names a folder. */
const MAX_POINTER_BYTES = 8192;

export const isWithin = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);

/** The length of the innermost of `folders` that holds `path`, or -1. Of two lists, the greater length decides. */
export const reach = (folders: readonly string[], path: string): number =>
  Math.max(-1, ...folders.filter((folder) => isWithin(folder, path)).map((folder) => folder.length));

/** What `look` gives, or `undefined` for a path that is missing, unreadable or part of a loop. */
export function ifThere<Found>(look: () => Found): Found | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/** The entry at `path`, without following a symlink at its end. */
export const entryAt = (path: string): Stats | undefined => ifThere(() => lstatSync(path, { throwIfNoEntry: false }));

/** Most paths that are looked for are missing, and `entryAt` finds that out without the cost of an exception. */
export const realPath = (path: string): string | undefined => entryAt(path) && ifThere(() => realpathSync.native(path));

/** The text of a small regular file. A command may have put a pipe there, which would block the host. */
export function smallText(path: string): string | undefined {
  const stats = ifThere(() => statSync(path, { throwIfNoEntry: false }));
  return stats?.isFile() && stats.size <= MAX_POINTER_BYTES
    ? ifThere(() => readFileSync(path, "utf8").trim())
    : undefined;
}
