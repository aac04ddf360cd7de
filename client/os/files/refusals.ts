import { escapeInvisible } from "../../../base/visible-text.js";
import { describeThrown } from "../../../protocol/errors.js";
import type { ToolContext } from "../../../protocol/tool.js";
import { isToolError, ToolError } from "../../../protocol/tool-error.js";
import { MAX_FILE_BYTES } from "./file-system.js";

type Verb = "read" | "changed" | "created" | "deleted" | "moved";

/** A path as it appears in a message. Any name that could break a line or hide text is quoted and escaped. */
export function showPath(path: string): string {
  if (!/[\p{C}\p{Zl}\p{Zp}]|^\s|\s$/u.test(path)) return path;
  return escapeInvisible(JSON.stringify(path));
}

/** A file's real name, and any symlink that led to it. */
export function showLocation({ name, alias }: { name: string; alias: string }): string {
  return alias === name ? showPath(name) : `${showPath(name)} (through ${showPath(alias)})`;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function invalid(message: string): ToolError {
  return new ToolError(message, { code: "invalid_arguments" });
}

export function refusal(category: string, path: string, problem: string): ToolError {
  return new ToolError(`${showPath(path)} ${problem}`, { category });
}

export function changedSince(path: string, when: string): ToolError {
  return refusal("conflict", path, `has changed since ${when}. Nothing was written. Read it again, then retry.`);
}

export function tooLarge(path: string, verb: "is" | "would be", bytes: number): ToolError {
  const sizes = `${bytes.toLocaleString("en")} bytes, over the limit of ${MAX_FILE_BYTES / 2 ** 20} MB`;
  return refusal("too_large", path, `${verb} ${sizes}. Work on it with a shell command, such as grep or sed.`);
}

export function errorCode(thrown: unknown): unknown {
  return (thrown as NodeJS.ErrnoException | undefined)?.code;
}

export function isMissing(thrown: unknown): boolean {
  return errorCode(thrown) === "ENOENT" || errorCode(thrown) === "ENOTDIR";
}

/** Runs `task`, and rethrows any failure through `explainFailure`. */
export async function explained<Result>(path: string, done: Verb, task: () => Promise<Result>): Promise<Result> {
  try {
    return await task();
  } catch (thrown) {
    throw explainFailure(thrown, path, done);
  }
}

/** Turns a file system's error into a `ToolError` that a model can act on. */
export function explainFailure(thrown: unknown, path: string, done: Verb): ToolError {
  if (isToolError(thrown)) return thrown;
  if (isMissing(thrown)) return refusal("not_found", path, "does not exist.");
  switch (errorCode(thrown)) {
    case "EACCES":
    case "EPERM":
      return refusal("permission", path, `cannot be ${done}: permission denied. Ask the user if you need access.`);
    case "EROFS":
      return refusal("permission", path, `cannot be ${done}: it is on a read-only file system.`);
    default:
      return refusal("io", path, `cannot be ${done}: ${describeThrown(thrown)}`);
  }
}

export function checkNotCancelled({ signal }: ToolContext): void {
  if (signal.aborted) throw new ToolError("Cancelled before anything was changed.", { code: "cancelled", ran: "no" });
}
