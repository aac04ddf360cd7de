// Which paths a call touches, and how. Rules on either end, and batches, go by this.

import type { ToolSpec } from "../../protocol/tool.js";
import { type FilePatch, PatchError } from "../patch/file-patch.js";
import { parsePatch } from "../patch/parse.js";

type Args = Readonly<Record<string, unknown>>;

/** A call of one of the tools for a single file, which does part of what a patch or a move does. */
export interface FileStep {
  name: "read" | "write" | "edit" | "delete";
  /** `path` is undefined if the patch cannot be read. */
  args: { path: unknown; [other: string]: unknown };
}

/** The values that name the call's files. One that is no string stands for a path that is not known. */
export function touchedPaths(tool: ToolSpec, args: Args): unknown[] {
  if (tool.changesFiles) return [...new Set(fileSteps(tool, args).map((step) => step.args.path))];
  return (tool.paths ?? []).flatMap((name) => (Object.hasOwn(args, name) ? args[name] : undefined));
}

/** A patch or a move as the calls of `read`, `write`, `edit` and `delete` that it stands for. Other tools have none. */
export function fileSteps({ changesFiles }: ToolSpec, args: Args): FileStep[] {
  if (changesFiles === "move") return [...leaving(args.from, true), ...writing(args.to)];
  return changesFiles === "patch" ? readingOf(args).steps : [];
}

/** Why the paths of a patch are not known, if they are not. */
export const unreadablePatch = ({ changesFiles }: ToolSpec, args: Args): string | undefined =>
  changesFiles === "patch" ? readingOf(args).problem : undefined;

/** Either tool can give a file new text, so a rule on one of them is taken to guard the text. */
const writing = (path: unknown, old_string?: string, text?: string): FileStep[] => [
  { name: "write", args: { path, content: text } },
  { name: "edit", args: { path, old_string, new_string: text } },
];

/** A file that has left its path can be read and changed under its new name. */
const leaving = (path: unknown, recursive: boolean): FileStep[] => [
  { name: "read", args: { path } },
  { name: "delete", args: { path, recursive } },
  ...writing(path),
];

function stepsOf({ from, to, copy, hunks }: FilePatch): FileStep[] {
  const without = (sign: string): string =>
    hunks.flatMap(({ lines }) => lines.flatMap((line) => (line.sign === sign ? [] : `${line.text}\n`))).join("");
  // Whether a hunk fits, and the message if it does not, tell what the file holds.
  const read: FileStep[] =
    from === undefined || (!to && hunks.length === 0) ? [] : [{ name: "read", args: { path: from } }];
  if (to === undefined) return [...read, { name: "delete", args: { path: from, recursive: false } }];
  const moves = from !== undefined && from !== to && !copy;
  return [...(moves ? leaving(from, false) : read), ...writing(to, without("+"), without("-"))];
}

interface Reading {
  patch: unknown;
  steps: FileStep[];
  problem?: string;
}

/** A call is matched against every rule, several times over, and its patch is read once. */
const readings = new WeakMap<Args, Reading>();

function readingOf(args: Args): Reading {
  const { patch } = args;
  let reading = readings.get(args);
  if (reading && reading.patch === patch) return reading;
  try {
    reading = { patch, steps: parsePatch(typeof patch === "string" ? patch : "").flatMap(stepsOf) };
  } catch (thrown) {
    if (!(thrown instanceof PatchError)) throw thrown;
    reading = { patch, steps: leaving(undefined, false), problem: thrown.message };
  }
  readings.set(args, reading);
  return reading;
}
