import { join, sep } from "node:path";
import { lstatIfThere } from "./entries.js";
import { namesNote, showFound } from "./found.js";
import type { Scope } from "./path-pattern.js";
import { below, type Roots } from "./roots.js";
import { linksIn, type Walk } from "./walk.js";

/** The most symlinks that are resolved to see whether they matter. Any beyond are named unresolved. */
const MAX_RESOLVED = 200;

/**
 * For a search that found nothing: names the symlinks behind which it might have found something. A search by contents
 * alone has seen the targets inside its folder, and has no business with those outside the workspace.
 */
export async function linksNote(roots: Roots, scope: Scope, walk: Walk, ignored: ReadonlySet<string>, byName: boolean) {
  const { links, complete } = await linksIn(walk, ignored);
  const wasWalked = (real: string): boolean => {
    const names = below([walk.folder], real)?.split(sep);
    return names?.every((_, index) => !ignored.has(names.slice(0, index + 1).join("/"))) === true;
  };
  const mayHide = async (path: string): Promise<boolean> => {
    const wanted = scope.matching([{ path }]).length > 0;
    const target = await roots.locate(join(walk.folder, path)).catch(() => undefined);
    if (!target) return byName;
    if (!byName) return !wasWalked(target.real);
    return wanted || (await lstatIfThere(target.real).catch(() => undefined))?.isDirectory() === true;
  };
  const named: string[] = [];
  for (const [index, path] of links.entries()) if (index >= MAX_RESOLVED || (await mayHide(path))) named.push(path);
  const shown = named.map((path) => showFound(scope.folder, path));
  return (
    namesNote("Symlinks are not followed, unless you give one as path", shown) ||
    (!complete && "Symlinks are not followed.")
  );
}
