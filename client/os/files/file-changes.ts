// Changes as an editor's diff view takes them: each file's whole text, before and after.

import { isUtf8 } from "node:buffer";
import { MAX_CHANGES_CHARS } from "../../../protocol/approval.js";
import type { FileChange } from "../../../protocol/tool.js";
import { type Entry, sizeOf } from "./entries.js";
import type { Roots } from "./roots.js";
import type { Step } from "./steps.js";
import { decodeText, SAMPLE_BYTES } from "./text-encoding.js";

/** A change that has been made. */
export interface WorkspaceChange extends FileChange {
  /** The file is or was something that has no text, such as an image or a symlink. That side is given as `""`. */
  binary?: true;
}

/** No encoding takes more for one character. */
const MAX_BYTES_PER_CHAR = 4;

const isPlain = (bytes: Uint8Array): boolean => !bytes.subarray(0, SAMPLE_BYTES).includes(0) && isUtf8(bytes);

/** Adds the text of a file that is not UTF-8, since detecting an encoding is asynchronous and `changeOf` is not. */
export async function withText(entry: Entry): Promise<Entry> {
  if (entry.kind !== "file" || isPlain(entry.bytes)) return entry;
  const decoded = await decodeText("", entry.bytes).catch(() => undefined);
  return decoded ? { ...entry, text: decoded.text.toWellFormed() } : entry;
}

/** `null` where there is no file, and `undefined` for one that has no text. */
function textOf(entry: Entry): string | null | undefined {
  if (entry.kind === "none" || entry.kind === "folder") return null;
  if (entry.kind !== "file") return undefined;
  return entry.text ?? (isPlain(entry.bytes) ? new TextDecoder().decode(entry.bytes) : undefined);
}

/** A step whose entries have been through `withText`, as a list of one change, or of none for a folder. */
export function changeOf(roots: Roots, { real, from, to }: Step): WorkspaceChange[] {
  const [oldText, newText] = [textOf(from), textOf(to)];
  if (oldText === null && newText === null) return [];
  const orEmpty = (text: string | null | undefined) => (text === undefined ? "" : text);
  const change = { path: roots.nameOf(real), oldText: orEmpty(oldText), newText: orEmpty(newText) };
  return [oldText === undefined || newText === undefined ? { ...change, binary: true } : change];
}

/** The `changes` of an approval, or nothing if they could not show all that the steps do. */
export async function changesToApprove(roots: Roots, steps: readonly Step[]): Promise<FileChange[] | undefined> {
  const bytes = steps.reduce((sum, { from, to }) => sum + sizeOf(from) + sizeOf(to), 0);
  if (bytes > MAX_CHANGES_CHARS * MAX_BYTES_PER_CHAR) return undefined;
  const changes: FileChange[] = [];
  for (const { real, from, to } of steps) {
    const [change] = changeOf(roots, { real, from: await withText(from), to: await withText(to) });
    if (change?.binary) return undefined;
    if (change) changes.push(change);
  }
  return changes;
}
