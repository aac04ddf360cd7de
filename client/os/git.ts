import { execFile } from "node:child_process";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { trustedPath } from "../process/trusted-path.js";

/** Some hundred thousand paths. */
const MAX_OUTPUT_BYTES = 16 * 2 ** 20;

/** What a git command that only reads prints in `folder`. Empty where git is missing or refuses the repository. */
export async function askGit(folder: string, args: string[], signal: AbortSignal): Promise<string> {
  // A repository's own settings must not make git run a program: a file monitor, or a fetch of missing objects.
  const settings = ["-c", "core.fsmonitor=", "-C", folder];
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("GIT_"));
  const env = { ...Object.fromEntries(inherited), PATH: trustedPath(), GIT_ALLOW_PROTOCOL: "", GIT_NO_LAZY_FETCH: "1" };
  // Windows looks for a program in the working folder first, so that must not be the workspace.
  const options = { cwd: dirname(process.execPath), env, signal, maxBuffer: MAX_OUTPUT_BYTES, windowsHide: true };
  const { stdout } = await promisify(execFile)("git", [...settings, ...args], options).catch(() => ({ stdout: "" }));
  return stdout;
}
