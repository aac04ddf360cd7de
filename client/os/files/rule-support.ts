// Tells a listener's own rules and grants what only the file tools know: where a path leads, and which calls are edits.

import { join, relative, sep } from "node:path";
import type { Tool } from "../../../protocol/tool.js";
import { FILES, type FileSupport, HIDES, NAMED_FILES, type RuleSupport, supportOf } from "../../rule-support.js";
import { lstatIfThere, type PathEntry } from "./entries.js";
import type { Scope } from "./path-pattern.js";
import type { Roots } from "./roots.js";
import { meantPath } from "./typed-path.js";

export const HIDDEN_NOTE = "Files that this client's rules protect are not searched.";

const slashed = (path: string): string => path.replaceAll(sep, "/");

/**
 * The names of a path: as given, as the entry that it names, and where that leads. With `asContents` a folder stands for
 * a file in it, since a rule on `**\/.env` is about some of a folder's files, and not about the folder.
 */
export async function namesOf(roots: Roots, path: string, asContents: boolean): Promise<string[]> {
  const entry = roots.nameOf(await roots.entryAt(path));
  // A link that leads out of the roots can still be deleted or moved.
  const location = await roots.locate(path).catch(() => undefined);
  const names = [...new Set(location ? [location.alias, entry, location.name] : [entry])];
  const isFolder = asContents && location && (await lstatIfThere(location.real).catch(() => undefined))?.isDirectory();
  return names.map((name) => slashed(isFolder ? join(name, "…") : name));
}

export function withRuleSupport(tool: Tool, roots: Roots): Tool & RuleSupport {
  const searches = tool.name === "grep";
  const support: FileSupport = {
    searches,
    async namesOf(given) {
      const path = given ?? (tool.effect === "read" ? "." : undefined);
      if (typeof path !== "string") return undefined;
      try {
        return await namesOf(roots, await meantPath(roots, path), searches);
      } catch {
        return undefined;
      }
    },
  };
  const { prepare } = tool;
  const supported = { ...tool, [FILES]: support };
  if (!prepare || tool.effect !== "write") return supported;
  return { ...supported, prepare: async (args, context) => ({ ...(await prepare(args, context)), editsFiles: true }) };
}

/** What is inside a folder that a call removes, or moves to `target`. `entries` start with the folder itself. */
export function folderContents(roots: Roots, [top, ...entries]: PathEntry[], target?: string): RuleSupport {
  if (!top || entries.length === 0) return {};
  const nameOf = (real: string): string => slashed(roots.nameOf(real));
  const moved = (real: string) => target && nameOf(join(target, relative(top[0], real)));
  return {
    [NAMED_FILES]: async () => ({ inside: entries.map(([real]) => ({ from: nameOf(real), to: moved(real) })) }),
  };
}

/** A search's scope without the files that the rules hide, or `undefined` if they hide none. */
export function withoutHidden(scope: Scope, prepared: object | undefined): Scope | undefined {
  const hides = supportOf(prepared)[HIDES];
  if (!hides) return undefined;
  const folders = [...new Set([scope.folder.name, scope.folder.alias])];
  const isShown = ({ path }: { path: string }) => !folders.some((folder) => hides(slashed(join(folder, path))));
  return { ...scope, matching: (items) => scope.matching(items).filter(isShown) };
}
