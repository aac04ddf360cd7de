import { describeThrown, ToolferryError } from "../../../protocol/errors.js";
import { errorCode } from "../files/refusals.js";

/** The disk, a quota or the process's limit on file sizes has no more room. */
const NO_ROOM: unknown[] = ["ENOSPC", "EDQUOT", "EFBIG"];

export function damaged(file: string, problem: string): ToolferryError {
  const remedy = "Delete that file to go on without what it held. No call will run twice because of that.";
  return new ToolferryError("state_damaged", `The state file ${file} is damaged: ${problem}. ${remedy}`);
}

/** Turns a file system's error into one that names the state's `path`. */
export function stateError(path: string, cause: unknown): ToolferryError {
  if (cause instanceof ToolferryError) return cause;
  const [code, problem] = NO_ROOM.includes(errorCode(cause))
    ? ["state_full", "has no room left"]
    : ["state_unavailable", "cannot be used"];
  return new ToolferryError(code, `The state in ${path} ${problem}: ${describeThrown(cause)}.`, { cause });
}
