import { execFile } from "node:child_process";
import { lstat, realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";

/** Some hundred thousand paths. */
const MAX_OUTPUT_BYTES = 16 * 2 ** 20;

/**
 * The paths under `folder` that git tracks although an ignore file names them. ripgrep skips these, and git does not.
 * There are none where git is missing or refuses the repository.
 */
export async function trackedButIgnored(folder: string, signal: AbortSignal): Promise<string[]> {
  // A repository's own settings must not make a search run a program: a file monitor, or a fetch of missing objects.
  const settings = ["-c", "core.fsmonitor=", "-C", folder];
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("GIT_"));
  const env = { ...Object.fromEntries(inherited), GIT_ALLOW_PROTOCOL: "", GIT_NO_LAZY_FETCH: "1" };
  // Windows looks for a program in the working folder first, so that must not be the workspace.
  const options = { cwd: dirname(process.execPath), env, signal, maxBuffer: MAX_OUTPUT_BYTES, windowsHide: true };
  const args = [...settings, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
  const { stdout } = await promisify(execFile)("git", args, options).catch(() => ({ stdout: "" }));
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
