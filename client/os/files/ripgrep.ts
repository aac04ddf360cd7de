import { spawn } from "node:child_process";
import type { Readable } from "node:stream";
import { ToolError } from "../../../protocol/tool-error.js";
import { invalid } from "./refusals.js";
import type { FindRipgrep } from "./ripgrep-program.js";

/** One run of ripgrep. */
export interface Search {
  program: FindRipgrep;
  /** The folder's real path. ripgrep runs in it and searches `.`, so a model's path is never an argument. */
  folder: string;
  /** A model's text must appear only as `--flag=text`, where it cannot be taken for a flag. */
  flags: string[];
  /** Text to search instead of the folder. */
  input?: string;
  /** Read ripgrep's debug log instead of its results. */
  log?: boolean;
  signal: AbortSignal;
}

// The output is sorted, so that a search that stops at its limit always gives the same results.
const FLAGS = ["--no-config", "--no-follow", "--no-messages", "--no-ignore-messages", "--null", "--sort=path"];

const MAX_ERROR_CHARS = 2000;

/**
 * Runs ripgrep, and passes its output to `take` piece by piece. `take` returns the bytes that it has not consumed,
 * which start the next piece, or false to stop. Resolves to whether some files could not be read.
 */
export async function ripgrep(search: Search, take: (text: Buffer) => Buffer | false): Promise<boolean> {
  const { program, folder, flags, input, log, signal } = search;
  const args = [...FLAGS, ...flags, ...(log ? ["--debug"] : []), "--", input === undefined ? "." : "-"];
  const child = spawn(await program(), args, { cwd: folder, signal, killSignal: "SIGKILL", windowsHide: true });
  let problem = "";
  child.on("error", (error) => (problem ||= error.message));
  const closed = new Promise<number | null>((resolve) => child.on("close", resolve));
  // ripgrep may exit without reading its input.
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
  // `--no-messages` silences errors about single files, so exit code 2 with no message means unreadable files, and with
  // a message a bad pattern.
  if (code === 2 && problem === "") return true;
  if (code === 2)
    throw invalid(`pattern cannot be used. To search for plain text, set literal.\n${withoutAdvice(problem)}`);
  throw new ToolError(`ripgrep failed: ${problem || `it ended with ${code ?? child.signalCode}`}`, { category: "io" });
}

/** ripgrep's error without its closing advice, which is about flags that a model cannot give. */
function withoutAdvice(problem: string): string {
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
