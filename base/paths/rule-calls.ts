// Matches a rule's tools, paths and own test against a call, for the server's rules and the client's alike.

import type { ToolSpec } from "../../protocol/tool.js";
import { foldersMayMatch, pathsMayMatch, pathsSurelyMatch, type RulePaths } from "./rule-paths.js";
import { fileSteps, touchedPaths } from "./touched-paths.js";

type Args = Readonly<Record<string, unknown>>;

export interface CallPattern {
  /** Whether the rule names this tool. */
  names(tool: string): boolean;
  paths?: RulePaths | undefined;
  /** The rest of the rule. It gets the call's own `args`, or a copy that also has the arguments of a `FileStep`. */
  holds?: ((args: Args) => boolean) | undefined;
  /** On a client: the names of what a path argument really leads to, which `paths` is matched against in its place. */
  leadsTo?: ((path: unknown) => unknown[]) | undefined;
}

/** For an allow rule: it names the call's own tool, and every path matches. */
export function surelyCovers(pattern: CallPattern, tool: ToolSpec, args: Args): boolean {
  const { names, paths, holds } = pattern;
  return (
    names(tool.name) &&
    (!paths || pathsSurelyMatch(paths, followed(pattern, withPath(tool, args)))) &&
    (holds?.(args) ?? true)
  );
}

/**
 * For an ask or deny rule. One on `read`, `write`, `edit` or `delete` also covers a patch or a move that does the same to
 * a file, so that those two tools are no way round it.
 */
export function mayCover(pattern: CallPattern, tool: ToolSpec, args: Args): boolean {
  const { names, paths, holds } = pattern;
  const mayMatch = tool.changesFiles === "move" ? foldersMayMatch : pathsMayMatch;
  const matches = (pathArgs: Args, tested = pathArgs): boolean =>
    (!paths || mayMatch(paths, followed(pattern, pathArgs))) && (holds?.(tested) ?? true);
  if (names(tool.name) && matches(withPath(tool, args), args)) return true;
  return fileSteps(tool, args).some((step) => names(step.name) && matches({ ...args, ...step.args }));
}

/** Whether every call of a tool is covered, given the tools that unconditional ask or deny rules name. */
export function coversEveryCall(names: (tool: string) => boolean, { name, changesFiles }: ToolSpec): boolean {
  if (names(name) || !changesFiles) return names(name);
  const [writes, deletes] = [names("write") || names("edit"), names("delete")];
  return changesFiles === "patch" ? writes && deletes : writes || deletes || names("read");
}

function followed({ paths = {}, leadsTo }: CallPattern, args: Args): Args {
  if (!leadsTo) return args;
  return Object.fromEntries(Object.keys(paths).map((name) => [name, [args[name]].flat().flatMap(leadsTo)]));
}

/** In a rule on a patch or a move, `path` stands for all the paths that it touches. */
const withPath = (tool: ToolSpec, args: Args): Args =>
  tool.changesFiles ? { ...args, path: touchedPaths(tool, args) } : args;
