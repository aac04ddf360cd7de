// Paths as a rule or a batch sees them: by their spelling alone, without the client's root, system or symlinks.

import { DRIVE, foldLookAlikes, spellingsOf } from "./spelling.js";

/** No file system takes a longer path, and matching is not linear. */
const MAX_PATH_CHARS = 4096;
const MAX_SEGMENTS = 128;

/** Names that no client or system reads in a second way. None ends in a dot, which Windows would ignore. */
const PLAIN = /^\/?(?:[\w.@#+=,()[\]-]+(?<!\.)(?:\/(?!$)|$))+$/;

/** What Windows ignores at the end of a name: dots, spaces and the name of a stream, as in `.env::$DATA`. */
const IGNORED_BY_WINDOWS = /(?<=[^/. ])[. ]*(?::[^/]*)?(?=\/|$)/g;

/** Whether a path has only one reading and is normal already, as nearly all are. The others take 20 times as long. */
const isPlain = (value: string): boolean => value.length < 2 * MAX_SEGMENTS && PLAIN.test(value) && !DRIVE.test(value);

/** Each normal path that a value may name, or nothing if the value is not a path or could lead anywhere. */
export function normalPaths(value: unknown): string[] | undefined {
  return readings(value, (path) => [path])?.map((path) => path.normalize("NFC"));
}

/** Like `normalPaths`, in a form in which two names that some file system or client takes for one are equal. */
export function loosePaths(value: unknown): string[] | undefined {
  const withWindows = (path: string) => [path, withoutDrive(path).replace(IGNORED_BY_WINDOWS, "")];
  return readings(value, withWindows)?.map(foldLookAlikes);
}

/** Windows has many spellings of a drive, and `\a` has none, so drives are not compared. */
export const withoutDrive = (path: string): string =>
  /^\/[a-z]\/?$/i.test(path) ? path : path.replace(DRIVE, "") || "/";

function readings(value: unknown, variantsOf: (path: string) => string[]): string[] | undefined {
  if (typeof value !== "string" || value === "" || value.length > MAX_PATH_CHARS) return undefined;
  if (isPlain(value)) return [value];
  const paths = new Set<string>();
  for (const spelling of spellingsOf(value)) {
    if (/[\p{Cc}\u2028\u2029]/u.test(spelling)) return undefined;
    const slashed = spelling.replaceAll("\\", "/");
    // What `..` climbs out of depends on whether a backslash divides names, and on whether `~` or `C:` is a name.
    if (/(^|\/)\.\.(\/|$)/.test(slashed) && /\\|^~|^[A-Za-z]:/.test(spelling)) return undefined;
    // A backslash divides names on Windows, and can be part of one elsewhere.
    for (const variant of [...variantsOf(slashed), spelling.replaceAll("\\", "\uFFFD")]) {
      const path = normalize(variant);
      if (path.split("/").length > MAX_SEGMENTS) return undefined;
      paths.add(path);
    }
  }
  return [...paths];
}

/** A path or glob without `.`, doubled or final slashes, and with `..` only at its start. Browsers lack node:path. */
export function normalize(path: string): string {
  const absolute = path.startsWith("/");
  const names: string[] = [];
  for (const name of path.split("/")) {
    if (name === ".." && names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (name === ".." ? !absolute : name !== "" && name !== ".") names.push(name);
  }
  return absolute ? `/${names.join("/")}` : names.join("/") || ".";
}

/** Whether a normal path is known to lie under the client's root. */
export const isInside = (path: string): boolean => !/^(\/|~|\.\.(\/|$)|[A-Za-z]:)/.test(path);

/** Whether two loose paths may be one file, or one inside the other. */
export function mayOverlap(a: string, b: string): boolean {
  if (a === "." || b === ".") return true;
  if (!(isInside(a) && isInside(b)) && !(a.startsWith("/") && b.startsWith("/"))) return true;
  const [x, y] = [a, b].map((path) => `${path.toLowerCase()}/`.replace("//", "/")) as [string, string];
  return x.startsWith(y) || y.startsWith(x);
}
