import { posix } from "node:path";
import picomatch from "picomatch";
import { boundedCache } from "../../../base/bounded-cache.js";

/** No file system takes a longer path, and matching is not linear. */
const MAX_PATH_CHARS = 4096;
const MAX_SEGMENTS = 128;

/** One spelling for a path, or nothing if the value is not a path. The server cannot see a client's symlinks. */
export function normalPath(value: unknown): string | undefined {
  if (typeof value !== "string" || value === "" || value.length > MAX_PATH_CHARS) return undefined;
  if (/[\p{Cc}\u2028\u2029]/u.test(value)) return undefined;
  const given = value.normalize("NFC").replaceAll("\\", "/");
  // What `..` climbs out of depends on whether a backslash divides names, and on whether `~` or `C:` is a name.
  if (/(^|\/)\.\.(\/|$)/.test(given) && (value.includes("\\") || /^(~|[A-Za-z]:)/.test(given))) return undefined;
  const path = posix.normalize(given).replace(/(.)\/$/, "$1");
  return path.split("/").length > MAX_SEGMENTS ? undefined : path;
}

/** Each normal path that a value may stand for: a backslash divides names on Windows, and is part of one elsewhere. */
export function readingsOf(value: unknown): (string | undefined)[] {
  const ambiguous = typeof value === "string" && value.includes("\\");
  return (ambiguous ? [value, value.replaceAll("\\", "\uFFFD")] : [value]).map(normalPath);
}

/** A glob spelt as normal paths are. One that ends in a slash means all of that folder. */
const normalGlob = (glob: string): string =>
  posix.normalize(glob.normalize("NFC")).replace(/\/$/, "/**").replace(/^\.\//, "");

/** Whether a normal path is known to lie under the client's root. */
const isInside = (path: string): boolean => !/^(\/|~|\.\.(\/|$)|[A-Za-z]:)/.test(path);

const matchers = boundedCache<string, (path: string) => boolean>({ maxEntries: 10_000 });

function matcher(glob: string, nocase: boolean): (path: string) => boolean {
  const key = `${nocase}${glob}`;
  let match = matchers.get(key);
  if (!match) {
    match = picomatch(glob, { dot: true, nocase, windows: false });
    matchers.set(key, match);
  }
  return match;
}

/** For an allow rule: the path is surely one that the glob means. */
export function surelyMatches(given: string, path: string): boolean {
  const glob = normalGlob(given);
  return isInside(path) === isInside(glob) && (matcher(glob, false)(path) || (path === "." && glob === "**"));
}

/** For an ask or deny rule: the path may be one that the glob means, or a folder on the way to it. */
export function mayMatch(given: string, path: string): boolean {
  const glob = normalGlob(given);
  if (path === "." ? isInside(glob) : /^(\/|~|\.\.(\/\.\.)*)$/.test(path)) return true;
  const names = picomatch.scan(glob).base.split("/");
  const folders = names.map((_, i) => names.slice(0, i + 1).join("/")).filter((folder) => folder !== "");
  return [glob, ...folders].some((each) => mayName(each, path));
}

const tails = (whole: string): string[] =>
  whole
    .split("/")
    .map((_, i, parts) => parts.slice(i).join("/"))
    .filter((tail) => tail !== "");
const unanchored = (path: string): string => path.replace(/^((\.\.|~)\/)+/, "");

/**
 * Where the root and the home folder are, and whether the file system minds case, are not known here. So a path from
 * outside is tried from each of its folders, in any case.
 */
function mayName(glob: string, path: string): boolean {
  if (matcher(glob, true)(path)) return true;
  if (!isInside(path) && tails(path).some((tail) => matcher(unanchored(glob), true)(tail))) return true;
  if (isInside(glob) || path.startsWith("/")) return false;
  // An absolute glob and a relative path: the root may be any of the glob's leading folders.
  return tails(glob).some((tail) => !tail.startsWith("*") && matcher(tail, true)(unanchored(path)));
}

/** Whether two normal paths may be one file, or one inside the other. */
export function mayOverlap(a: string, b: string): boolean {
  if (a === "." || b === ".") return true;
  if (!(isInside(a) && isInside(b)) && !(a.startsWith("/") && b.startsWith("/"))) return true;
  const [x, y] = [a, b].map((path) => `${path.toLowerCase()}/`.replace("//", "/")) as [string, string];
  return x.startsWith(y) || y.startsWith(x);
}
