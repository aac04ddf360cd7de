import { describeThrown } from "../../../protocol/errors.js";
import { isToolError, ToolError } from "../../../protocol/tool-error.js";
import { MAX_FILE_BYTES } from "./file-system.js";

/** A path as it appears in a message. Any name that could break a line or hide text is quoted and escaped. */
export function showPath(path: string): string {
  if (!/[\p{C}\p{Zl}\p{Zp}]|^\s|\s$/u.test(path)) return path;
  return JSON.stringify(path).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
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

function errorCode(thrown: unknown): unknown {
  return (thrown as NodeJS.ErrnoException | undefined)?.code;
}

export function isMissing(thrown: unknown): boolean {
  return errorCode(thrown) === "ENOENT" || errorCode(thrown) === "ENOTDIR";
}

/** What a file system threw, in words for a model. */
export function explainFailure(thrown: unknown, path: string, done: "read" | "changed"): ToolError {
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
