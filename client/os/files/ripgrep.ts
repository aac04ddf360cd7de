import { spawn } from "node:child_process";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { describeThrown } from "../../../protocol/errors.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { lstatIfThere } from "./entries.js";
import { invalid } from "./refusals.js";
import type { Roots } from "./roots.js";

/** One run of ripgrep. */
export interface Search {
  /** A real path. It is searched as `.`, so no path of a model's is ever an argument. */
  folder: string;
  /** A model's text goes in only as `--flag=text`. */
  flags: string[];
  /** Text to search instead of the folder. */
  input?: string;
  /** Read the log instead of the results. */
  log?: boolean;
  signal: AbortSignal;
}

// Sorted, so that a search that is stopped at its cap always gives the same results.
const FLAGS = ["--no-config", "--no-follow", "--no-messages", "--no-ignore-messages", "--null", "--sort=path"];

const MAX_ERROR_CHARS = 2000;

/**
 * Hands ripgrep's output to `take` piece by piece, until that returns false. `take` gets the text that it left last
 * time too, and returns what it leaves now. Resolves to whether some files could not be read.
 */
export async function ripgrep(search: Search, take: (text: Buffer) => Buffer | false): Promise<boolean> {
  const { folder, flags, input, log, signal } = search;
  const args = [...FLAGS, ...flags, ...(log ? ["--debug"] : []), "--", input === undefined ? "." : "-"];
  const child = spawn(await program(), args, { cwd: folder, signal, killSignal: "SIGKILL", windowsHide: true });
  let problem = "";
  child.on("error", (error) => (problem ||= error.message));
  const closed = new Promise<number | null>((resolve) => child.on("close", resolve));
  // It may end without reading its input.
  child.stdin.on("error", () => {}).end(input);
  if (log) child.stdout.resume();
  else child.stderr.on("data", (text) => (problem = (problem + text).slice(0, MAX_ERROR_CHARS)));

  let whole = false;
  try {
    whole = await drain(log ? child.stderr : child.stdout, take);
  } finally {
    if (!whole) child.kill("SIGKILL");
    await closed;
  }
  const code = await closed;
  if (signal.aborted) throw new ToolError("The search was cancelled.", { code: "cancelled" });
  if (!whole || code === 0 || code === 1) return false;
  // Errors about single files are silenced, which leaves those about the pattern.
  if (code === 2 && problem === "") return true;
  if (code === 2) throw invalid(`pattern cannot be used. To search for plain text, set literal.\n${ownWords(problem)}`);
  throw new ToolError(`ripgrep failed: ${problem || `it ended with ${code ?? child.signalCode}`}`, { category: "io" });
}

/** Without the advice that follows, which is about flags that a model cannot give. */
function ownWords(problem: string): string {
  return problem.replace(/^rg: |\n+Consider .*/gs, "").trim();
}

async function drain(stream: Readable, take: (text: Buffer) => Buffer | false): Promise<boolean> {
  let rest: Buffer | false = Buffer.alloc(0);
  for await (const chunk of stream) {
    rest = take(Buffer.concat([rest, chunk]));
    if (!rest) return false;
  }
  return true;
}

/** Loaded late, because it throws on a platform that has no binary, where the other tools still work. */
async function program(): Promise<string> {
  try {
    return (await import("@vscode/ripgrep")).rgPath;
  } catch (cause) {
    throw new ToolError(`ripgrep is not installed: ${describeThrown(cause)}`, { category: "unsupported", cause });
  }
}

/** Flags that leave out what git would, were `folder` in a repository, and nothing else. */
export async function ignoreFlags(roots: Roots, folder: string, includeIgnored = false): Promise<string[]> {
  const flags = ["--hidden", "--no-ignore-dot", "--glob=!.git"];
  if (includeIgnored) return [...flags, "--no-ignore"];
  const has = (parent: string, name: string) => lstatIfThere(join(parent, name)).catch(() => undefined);
  let inherits = false;
  for (let parent = folder; ; parent = dirname(parent)) {
    // Told that git is not required, ripgrep would not stop at the repository's top in looking for rules.
    if (await has(parent, ".git")) return flags;
    if (parent !== folder && roots.contains(parent) && (await has(parent, ".gitignore"))) inherits = true;
    if (dirname(parent) === parent) return [...flags, "--no-require-git", ...(inherits ? [] : ["--no-ignore-parent"])];
  }
}
