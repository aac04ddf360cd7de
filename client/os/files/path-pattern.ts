import { isAbsolute, join, relative, sep } from "node:path";
import {
  anyOf,
  compileSource,
  listed,
  literalSource,
  sourcesOf,
  splitSource,
  usualSource,
} from "../../../base/paths/glob.js";
import { foldLookAlikes, unwrap } from "../../../base/paths/spelling.js";
import { describeThrown } from "../../../protocol/errors.js";
import { isToolError, type ToolError } from "../../../protocol/tool-error.js";
import { withTimeLimit } from "../time-limit.js";
import { lstatIfThere } from "./entries.js";
import type { FileAccess } from "./file-access.js";
import { errorCode, invalid, showPath } from "./refusals.js";
import { below, type Location } from "./roots.js";

/** The time limit for one batch of some thousands of paths, which an ordinary pattern matches in milliseconds. */
const MAX_MATCH_MS = 2000;

/** Keeps the items whose path, relative to the searched folder, matches. */
export type PathFilter = <Item extends { path: string }>(items: Item[]) => Item[];

/** Where a search walks, and which of the paths there it wants. */
export interface Scope {
  folder: Location;
  matching: PathFilter;
  /** The same filter, in any case. */
  matchingAnyCase?: PathFilter;
  /** Says which part of the glob could not be searched. */
  note?: string;
}

export const wholeFolder = (folder: Location): Scope => ({ folder, matching: (items) => items });

/** One reading of a glob, split after its leading folders. */
interface Branch {
  start: Location;
  /** The source for paths from `start`. */
  rest: string;
  /** Whether the walk of the searched folder could miss `start`, which lies elsewhere or behind a symlink. */
  apart: boolean;
}

/** A glob, and the call's `path` if it has one. */
interface Request {
  argument: string;
  glob: string;
  folder: Location;
  pathGiven: boolean;
}

/**
 * Compiles a glob into a filter of found paths. ripgrep's own globs are not used, because they override ignore files.
 * A glob's leading folders are read as any path is, and held against the roots.
 */
export async function scopeOf(files: FileAccess, request: Request): Promise<Scope> {
  const items = itemsOf(request.glob);
  if (!items) return scopeOfOne(files, request);
  const wanted = items.filter((item) => !isExclusion(item));
  const glob = wanted.length > 1 ? `{${wanted.join(",")}}` : (wanted[0] ?? "**");
  const scope = await scopeOfOne(files, { ...request, glob });
  const filters = [scope.matching];
  for (const glob of items.filter(isExclusion)) {
    filters.push((await scopeOfOne(files, { ...request, glob }, scope.folder)).matching);
  }
  return { ...scope, matching: (found) => filters.reduce((left, filter) => filter(left), found) };
}

/** The globs of a list with exclusions, such as `*.ts, !*.test.ts`. Nothing for any other glob. */
function itemsOf(glob: string): string[] | undefined {
  const pieces = unwrap(glob)
    .replace(/^\{([^{}]*)\}$/, "$1")
    .split(/(?<![\s,;])[\s,;]+(?=![^(])/);
  // A name can hold " !" too, so there must be another sign of a list.
  if (pieces.length === 1 || !/^!|[*,]/.test(glob)) return undefined;
  return pieces.flatMap((piece) => {
    const globs = listed(piece);
    return globs.length > 0 ? globs : piece;
  });
}

const isExclusion = (glob: string): boolean => /^!(?!\()/.test(glob);

/** `walkedFolder` is given where another glob has already chosen it. */
async function scopeOfOne(files: FileAccess, request: Request, walkedFolder?: Location): Promise<Scope> {
  const { argument, glob } = request;
  const unquoted = /^["'`]!/.test(glob) ? unwrap(glob) : glob;
  const negated = isExclusion(unquoted);
  const { branches, note, absent } = await branchesOf(files, request, negated ? unquoted.slice(1) : glob);
  const [first] = branches;
  const allApart = !negated && branches.every(({ start, apart }) => apart && start.real === first?.start.real);
  const folder = walkedFolder ?? (first && allApart ? first.start : request.folder);

  const sources = branches.map(({ start, rest }) => foldLookAlikes(`${prefixOf(start.real)}${rest}`));
  const walked = foldLookAlikes(withSlash(folder.real));
  const filter = (pattern: RegExp): PathFilter =>
    timed(argument, (path) => pattern.test(walked + foldLookAlikes(path)) !== negated);
  const missed = branches.find(({ start, apart }) => apart && !negated && !isWithin(folder.real, start.real));
  const unsearched = missed && `${showPath(missed.start.alias)} was not searched. Give it as path.`;
  const noFolder = absent && `There is no folder ${showPath(absent)}. To look at any depth, start with **/.`;
  return {
    folder,
    matching: filter(anyOf(sources)),
    ...(!negated && { matchingAnyCase: filter(anyOf(sources, { ignoreCase: true })) }),
    note: note ?? unsearched ?? (negated ? undefined : noFolder),
  };
}

const withSlash = (real: string): string => real.replaceAll(sep, "/").replace(/\/?$/, "/");
const prefixOf = (real: string): string => literalSource(foldLookAlikes(withSlash(real)));
const isWithin = (folder: string, path: string): boolean => below([folder], path) !== undefined;

async function branchesOf(files: FileAccess, request: Request, glob: string) {
  try {
    // A glob that has only backslashes for slashes need not be valid as it stands.
    if (!glob.includes("\\")) compileSource(usualSource(glob));
  } catch (thrown) {
    throw invalid(`${request.argument} is not a valid glob: ${describeThrown(thrown)}`);
  }
  const branches: Branch[] = [];
  const accepted: string[] = [];
  const refused: { folders: string; error: ToolError }[] = [];
  for (const source of sourcesOf(glob)) {
    const { folders, rests } = parts(source);
    try {
      const start = await startOf(files, request, folders);
      if (start) branches.push(...rests.map((rest) => ({ ...start, rest })));
      // Where `tests/` is not at the top, it means such a folder at any depth, as in .gitignore.
      else if (/^[^/]+\/$/.test(source)) branches.push({ start: request.folder, apart: false, rest: `**/${source}**` });
      accepted.push(folders);
    } catch (error) {
      if (!isToolError(error)) throw error;
      refused.push({ folders, error });
    }
  }
  if (refused[0] && accepted.length === 0 && refused.every(({ folders }) => leavesFolder(folders))) {
    throw invalid(`${request.argument}: ${refused[0].error.message}`);
  }
  // An unlikely reading can fail in many ways. Beside one that works, only a folder outside the roots is worth a note,
  // unless it merely holds the root, as where the root's own name was read as a pattern.
  const worthNoting = refused.find(
    ({ folders, error }) =>
      (branches.length === 0 || error.details.code === "denied") && !accepted.some((each) => each.startsWith(folders)),
  );
  return { branches, note: worthNoting?.error.message, absent: branches.length === 0 ? accepted[0] : undefined };
}

/** A source's leading folders as a path, and the sources for what it matches from there. */
function parts(source: string): { folders: string; rests: string[] } {
  if (!source.includes("/") && source !== "." && source !== "~")
    return { folders: "", rests: withFiles(`**/${source}`) };
  const { fixed, rest } = splitSource(source.replace(/(\/|(?<=^[.~]|\/\.\.?))$/, "/**"));
  const last = rest.length === 0 ? literalSource(fixed.pop() ?? "") : undefined;
  const tail = rest.filter((name) => name !== "" && name !== ".").join("/");
  return { folders: fixed.map((name) => `${name}/`).join(""), rests: last ? [last, `${last}/**`] : withFiles(tail) };
}

/** A last name without a wildcard may be a folder's, and then stands for its files too. */
function withFiles(source: string): string[] {
  const name = source.slice(source.lastIndexOf("/") + 1).replace(/\\./gs, "");
  return /^$|[*?[]|[!+]\(/.test(name) ? [source] : [source, `${source}/**`];
}

const isAnchoredElsewhere = (folders: string): boolean => isAbsolute(folders) || /^(~|[a-z]:)\//i.test(folders);
const leavesFolder = (folders: string): boolean => isAnchoredElsewhere(folders) || folders.split("/").includes("..");

/** Where a glob's leading folders lead. Nothing if there is no such folder. */
async function startOf(files: FileAccess, { folder, pathGiven }: Request, folders: string) {
  if (folders === "") return { start: folder, apart: false };
  const path = isAnchoredElsewhere(folders) ? folders : `${withSlash(folder.real)}${folders}`;
  const start = await files.locate(path);
  if (!(await lstatIfThere(start.real).catch(() => undefined))?.isDirectory()) return undefined;
  if (isWithin(start.real, folder.real)) return { start, apart: false };
  const inside = isWithin(folder.real, start.real);
  // A rule on `path` has seen only that folder, so a glob must not lead the search out of it.
  if (!inside && pathGiven && leavesFolder(folders)) {
    throw invalid(`${showPath(folders)} is outside ${showPath(folder.name)}, the path to search. Leave out path.`);
  }
  const linked = !leavesFolder(folders) && relative(start.real, join(folder.real, folders)) !== "";
  return { start, apart: !inside || linked };
}

function timed(argument: string, matches: (path: string) => boolean): PathFilter {
  return (items) => {
    try {
      // A glob becomes a regular expression that can backtrack for hours.
      return withTimeLimit(MAX_MATCH_MS, () => items.filter(({ path }) => matches(path)));
    } catch (thrown) {
      if (errorCode(thrown) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw thrown;
      throw invalid(`${argument} takes too long to match. Use fewer wildcards.`);
    }
  };
}
