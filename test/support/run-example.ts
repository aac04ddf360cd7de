import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Runs a script as a process of its own, and TypeScript through tsx as a user does. It rejects unless the exit code is 0. */
export function runScript(path: string, args: string[] = [], env: Record<string, string> = {}) {
  const options = { cwd: ROOT, env: { ...process.env, ...env }, timeout: 55_000 };
  const loader = path.endsWith(".js") ? [] : ["--import", "tsx"];
  return promisify(execFile)(process.execPath, [...loader, path, ...args], options);
}
