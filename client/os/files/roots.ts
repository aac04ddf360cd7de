import { realpathSync, statSync } from "node:fs";
import { readlink, realpath } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { describeThrown } from "../../../protocol/errors.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { isForeignShare, thisSystem } from "./native-path.js";
import { invalid, refusal, showPath } from "./refusals.js";
import { isInStateFolder, stateFoldersUnder } from "./state-folders.js";

/** A path that lies inside the roots. Nothing need exist there. */
export interface Location {
  /** Absolute, with every symlink resolved: the one name under which a file is locked, remembered and opened. */
  real: string;
  /** The real path as messages show it: relative to the main root, if it is inside that root. */
  name: string;
  /** The path that was given, in the same form. It differs from `name` where it leads through a symlink. */
  alias: string;
}

/** The most symlinks that Linux follows in one path. */
const MAX_LINKS = 40;

/** The folders that the file tools may touch. */
export class Roots {
  /** Real paths, the main root first. */
  readonly folders: string[];
  readonly main: string;
  /** The roots as they were given, which is how a model may know them. */
  readonly #given: string[];

  constructor(root: string, extraRoots: readonly string[] = []) {
    if (!Array.isArray(extraRoots)) throw new TypeError("osTools: extraRoots must be an array of folders.");
    this.main = realFolder("osTools: root", root);
    this.folders = [this.main, ...extraRoots.map((extra, index) => realFolder(`osTools: extraRoots[${index}]`, extra))];
    this.#given = [resolve(root), ...extraRoots.map((extra) => resolve(extra))];
  }

  /** Where a path, taken literally, really leads. Outside the roots the refusal is the same whether or not anything is there. */
  locate(path: string): Promise<Location> {
    return this.#locate(path, follow);
  }

  /** Like `locate`, for an entry that is itself changed: a symlink at the end of the path is not followed, and a root is refused. */
  async locateEntry(path: string, verb: string): Promise<Location> {
    const location = await this.#locate(path, followFolders);
    if ([...this.folders, ...this.#given].some((root) => below([location.real], root) !== undefined)) {
      const problem = `is a root of the workspace, or holds one, and cannot be ${verb}.`;
      throw new ToolError(`${showPath(path)} ${problem}`, { code: "denied" });
    }
    if (stateFoldersUnder(location.real).length > 0) throw stateRefusal(path, "holds");
    return location;
  }

  /** The real path of the entry at `path`, without following a symlink at its end. It may lie outside the roots. */
  async entryAt(path: string): Promise<string> {
    return followFolders(this.#absolute(path), { left: MAX_LINKS });
  }

  /** A state folder is no part of the roots, wherever it lies. */
  contains(real: string): boolean {
    return below(this.folders, real) !== undefined && !isInStateFolder(real);
  }

  /** An absolute path as messages show it: relative to the main root, if it is inside that root. */
  nameOf(path: string): string {
    return below([this.main, ...this.#given.slice(0, 1)], path) ?? path;
  }

  async #locate(path: string, resolveLinks: typeof follow): Promise<Location> {
    const links = { left: MAX_LINKS };
    const real = await resolveLinks(this.#absolute(path), links);
    if (below(this.folders, real) === undefined) throw this.#outside(path);
    if (isInStateFolder(real)) throw stateRefusal(path, "is in");
    if (links.left < 0) throw refusal("not_found", path, "leads into a loop of symbolic links.");
    return { real, name: this.nameOf(real), alias: this.nameOf(resolve(this.main, path)) };
  }

  #absolute(path: string): string {
    if (path.includes("\0")) throw invalid("A path cannot contain a NUL character.");
    if (isForeignShare(path, [...this.folders, ...this.#given], thisSystem())) throw this.#outside(path);
    return from(this.main, path);
  }

  #outside(path: string): ToolError {
    const allowed = `Only files under ${this.folders.map(showPath).join(" or ")} can be used, once symlinks are followed.`;
    return new ToolError(`${showPath(path)} is outside the workspace. ${allowed}`, { code: "denied" });
  }

  /** The names that lead from a root to `path`, or all its names if it is under none. */
  segments(path: string): string[] {
    const absolute = resolve(this.main, path);
    return (below([...this.folders, ...this.#given], absolute) ?? absolute).split(sep);
  }
}

function stateRefusal(path: string, relation: "is in" | "holds"): ToolError {
  const problem = `${relation} the folder where this client keeps its own state, which the file tools leave alone.`;
  return new ToolError(`${showPath(path)} ${problem}`, { code: "denied" });
}

export function realFolder(option: string, path: string): string {
  if (typeof path !== "string" || path === "") throw new TypeError(`${option} must be the path of a folder.`);
  try {
    if (statSync(path).isDirectory()) return realpathSync.native(path);
  } catch (cause) {
    throw new TypeError(`${option} cannot be used: ${describeThrown(cause)}`, { cause });
  }
  throw new TypeError(`${option} must be a folder, and ${path} is not one.`);
}

/** `path` relative to the first of `folders` that holds it. */
export function below(folders: string[], path: string): string | undefined {
  for (const folder of folders) {
    const rest = relative(folder, path);
    if (rest.split(sep)[0] !== ".." && !isAbsolute(rest)) return rest || ".";
  }
  return undefined;
}

/** Makes `path` absolute. Unlike `resolve`, this keeps `..`, which after a symlink means the target's parent. */
function from(folder: string, path: string): string {
  return isAbsolute(path) ? path : `${folder}${sep}${path}`;
}

/** Where an absolute path really leads, inside the roots or not. Nothing need exist there. */
export const realLocation = (path: string): Promise<string> => follow(path, { left: MAX_LINKS });

/** `realpath` for a path that may not exist. A dangling link leads to where its target would be. */
async function follow(path: string, links: { left: number }): Promise<string> {
  const real = await realpath(path).catch(() => undefined);
  if (real !== undefined) return real;
  if (dirname(path) === path) return path;
  const folder = await follow(dirname(path), links);
  const entry = join(folder, basename(path));
  const target = await readlink(entry).catch(() => undefined);
  return target === undefined || --links.left < 0 ? entry : follow(from(folder, target), links);
}

/** Like `follow`, but stops at a symlink that is the path's last name. */
async function followFolders(path: string, links: { left: number }): Promise<string> {
  const entry = join(await follow(dirname(path), links), basename(path));
  return (await readlink(entry).catch(() => undefined)) === undefined ? follow(entry, links) : entry;
}
