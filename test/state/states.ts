import { join } from "node:path";
import { diskState } from "toolferry/os";
import { onTestFinished } from "vitest";
import { folderWith } from "../os/files/workspace.js";

/** The path of a state folder that does not exist yet, and is removed when the test ends. */
export const newFolder = () => join(folderWith(), "state");

/** Opens a state, which is closed when the test ends if not before. */
export function openState(folder = newFolder()) {
  const state = diskState(folder);
  onTestFinished(() => state.close());
  return state;
}

/** Closes a state and reads its folder afresh, as the next process would. */
export function reopen(state: ReturnType<typeof diskState>) {
  state.close();
  return openState(state.folder);
}
