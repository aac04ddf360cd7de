import { lstat, realpath } from "node:fs/promises";
import { join } from "node:path";
import { askGit } from "../git.js";

/**
 * The paths under `folder` that git tracks although an ignore file names them. ripgrep skips these, and git does not.
 * There are none where git is missing or refuses the repository.
 */
export async function trackedButIgnored(folder: string, signal: AbortSignal): Promise<string[]> {
  const stdout = await askGit(folder, ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"], signal);
  return [...new Set(stdout.split("\0").slice(0, -1))];
}

/** Whether a path from git's index is an ordinary file on disk, and is reached through no symlink. */
export async function isPlainFile(folder: string, path: string): Promise<boolean> {
  if (path.split(/[\\/]/).includes("..")) return false;
  const whole = join(folder, path);
  try {
    return (await lstat(whole)).isFile() && (await realpath(whole)) === whole;
  } catch {
    return false;
  }
}
