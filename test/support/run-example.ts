import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Runs a TypeScript file of the project as a process of its own, on the source. It rejects unless the exit code is 0. */
export function runScript(path: string, args: string[] = [], env: Record<string, string> = {}) {
  const options = { cwd: ROOT, env: { ...process.env, ...env }, timeout: 55_000 };
  return promisify(execFile)(process.execPath, ["--import", "tsx", path, ...args], options);
}
