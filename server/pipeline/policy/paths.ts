import { posix } from "node:path";
import picomatch from "picomatch";
import { BoundedMap } from "../../bounded-map.js";

/** No file system takes a longer path, and matching is not linear. */
const MAX_PATH_CHARS = 4096;
const MAX_SEGMENTS = 128;

/** One spelling for a path, or nothing if the value is not a path. The server cannot see a client's symlinks. */
export function normalPath(value: unknown): string | undefined {
  if (typeof value !== "string" || value === "" || value.length > MAX_PATH_CHARS) return undefined;
  if (/[\p{Cc}\u2028\u2029]/u.test(value)) return undefined;
  const path = posix.normalize(value.normalize("NFC").replaceAll("\\", "/")).replace(/(.)\/$/, "$1");
  return path.split("/").length > MAX_SEGMENTS ? undefined : path;
}

/** Whether a normal path is known to lie under the client's root. */
export const isInside = (path: string): boolean => !/^(\/|~|\.\.(\/|$)|[A-Za-z]:)/.test(path);

const matchers = new BoundedMap<string, (path: string) => boolean>({ maxEntries: 10_000 });

function matcher(glob: string, nocase: boolean): (path: string) => boolean {
  const key = `${nocase}${glob}`;
  let match = matchers.get(key);
  if (!match) {
    match = picomatch(glob.normalize("NFC"), { dot: true, nocase, windows: false });
    matchers.set(key, match);
  }
  return match;
}

/** For an allow rule: the path is surely one that the glob means. */
export function surelyMatches(glob: string, path: string): boolean {
  return isInside(path) === isInside(glob) && (matcher(glob, false)(path) || (path === "." && glob === "**"));
}

/**
 * For an ask or deny rule: the path may be one that the glob means. The root's name and whether the file system
 * minds case are not known here, so a path from outside is tried from each of its folders, in any case.
 */
export function mayMatch(glob: string, path: string): boolean {
  if (matcher(glob, true)(path)) return true;
  const tails = (whole: string): string[] => whole.split("/").map((_, i, parts) => parts.slice(i).join("/"));
  if (!isInside(path) && tails(path).some((tail) => tail !== "" && matcher(glob, true)(tail))) return true;
  if (isInside(glob) || path.startsWith("/")) return false;
  // An absolute glob and a relative path: the root may be any of the glob's leading folders.
  const rest = path.replace(/^((\.\.|~)\/)+/, "");
  return tails(glob).some((tail) => /^[^*]/.test(tail) && matcher(tail, true)(rest));
}

/** Whether two normal paths may be one file, or one inside the other. */
export function mayOverlap(a: string, b: string): boolean {
  if (a === "." || b === ".") return true;
  if (!(isInside(a) && isInside(b)) && !(a.startsWith("/") && b.startsWith("/"))) return true;
  const [x, y] = [a, b].map((path) => `${path.toLowerCase()}/`.replace("//", "/")) as [string, string];
  return x.startsWith(y) || y.startsWith(x);
}
