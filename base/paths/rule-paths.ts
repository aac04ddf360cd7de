// Matches a rule's `paths` against a call's arguments. An allow rule holds only if it surely matches, and an ask or deny
// rule holds unless it surely does not.

import { anyOf, literalSource, sourcesOf, splitSource, usualSource } from "./glob.js";
import { isInside, loosePaths, normalize, normalPaths, withoutDrive } from "./normal-path.js";
import { foldLookAlikes } from "./spelling.js";

/** A glob, or a list of globs, for each argument named. */
export type RulePaths = Readonly<Record<string, string | readonly string[]>>;

type Args = Readonly<Record<string, unknown>>;
type PathTest = (path: string) => boolean;

/** For an allow rule: every path in each named argument is one that a glob means, however the path is read. */
export function pathsSurelyMatch(paths: RulePaths, args: Args): boolean {
  return Object.entries(paths).every(([argument, globs]) =>
    valuesOf(args, argument).every((value) => normalPaths(value)?.every((path) => anyHolds(sureTest, globs, path))),
  );
}

/** For an ask or deny rule: each named argument may hold a path that a glob covers, or a folder on the way to one. */
export const pathsMayMatch = (paths: RulePaths, args: Args): boolean => mayMatch(waryTest, paths, args);

/**
 * Like `pathsMayMatch`, for paths that may be folders which move. Those also match by a glob's wildcard folders: to
 * rename `apps/web` takes its keys out from under `apps/w*b/keys`.
 */
export const foldersMayMatch = (paths: RulePaths, args: Args): boolean => mayMatch(folderTest, paths, args);

function mayMatch(testOf: (glob: string) => PathTest, paths: RulePaths, args: Args): boolean {
  return Object.entries(paths).every(([argument, globs]) =>
    valuesOf(args, argument).some((value) => loosePaths(value)?.some((path) => anyHolds(testOf, globs, path)) ?? true),
  );
}

function valuesOf(args: Args, argument: string): unknown[] {
  const value = Object.hasOwn(args, argument) ? args[argument] : undefined;
  return Array.isArray(value) && value.length > 0 ? value : [value];
}

function anyHolds(testOf: (glob: string) => PathTest, globs: string | readonly string[], path: string): boolean {
  return typeof globs === "string" ? testOf(globs)(path) : globs.some((glob) => testOf(glob)(path));
}

const MAX_CACHED_TESTS = 10_000;

/**
 * Tests are cached by the glob's text, since a policy that is a function makes new rules for every call. The cache is a
 * plain Map that drops its oldest entry, because `boundedCache` would add 6 KiB, gzipped, to a browser bundle.
 */
function cached(compile: (glob: string) => PathTest): (glob: string) => PathTest {
  const tests = new Map<string, PathTest>();
  return (glob) => {
    let test = tests.get(glob);
    if (!test) {
      test = compile(glob);
      tests.set(glob, test);
      if (tests.size > MAX_CACHED_TESTS) tests.delete(tests.keys().next().value as string);
    }
    return test;
  };
}

const sureTest = cached((given) => {
  const glob = normalize(given.normalize("NFC").replace(/\/$/, "/**"));
  const pattern = anyOf([usualSource(glob)]);
  const inside = isInside(glob);
  return (path) =>
    isInside(path) === inside && (path === glob || pattern.test(path) || (path === "." && glob === "**"));
});

/** The start of a path that is not under the root: `/`, `~/` or `../`. */
const OUTSIDE_START = /^(?:\/|(?:(?:\.\.|~)\/)+)/;

/**
 * Where the root and the home folder are, and whether the file system minds case, are not known here. So a path from
 * outside the root is tried from each of its folders, and a glob from outside from each of its own.
 */
function compileWary(given: string, cover: (source: string) => string[]): PathTest {
  const sources = warySources(foldLookAlikes(given)).flatMap(cover);
  const relative = sources.map((source) => source.replace(OUTSIDE_START, ""));
  const tails = sources.filter((source) => !isInside(source)).flatMap(tailsOf);
  // In .gitignore a leading slash stands for the root.
  const rooted = sources.filter((source) => source.startsWith("/")).map((source) => source.slice(1));
  const fromRoot = [...sources, ...rooted, ...tails.filter((tail) => !tail.startsWith("*"))];
  const anywhere = relative.map((source) => `**/${source}`);
  const [inRoot, absolute, inHome] = [inAnyCase(fromRoot), inAnyCase(anywhere), inAnyCase(tails)];
  const coversRoot = rooted.length > 0 || isInside(given);
  return (path) => {
    if (isInside(path)) return path === "." ? coversRoot : inRoot(path);
    if (/^(\/|~|\.\.(\/\.\.)*)$/.test(path)) return true;
    const rest = path.replace(OUTSIDE_START, "");
    if (absolute(rest) || inRoot(path)) return true;
    return !path.startsWith("/") && (inRoot(rest) || (path.startsWith("~/") && inHome(rest)));
  };
}

const waryTest = cached((glob) => compileWary(glob, coveredBy));
const folderTest = cached((glob) => compileWary(glob, (source) => [...coveredBy(source), ...leadingFolders(source)]));

/** Sources for each folder on a glob's way. One that ends in `**` is left out, since it would match every file too. */
function leadingFolders(source: string): string[] {
  const names = normalize(source).split("/");
  return names
    .slice(0, -1)
    .flatMap((name, index) => (name === "**" || name === "" ? [] : names.slice(0, index + 1).join("/")));
}

function inAnyCase(sources: string[]): PathTest {
  const loose = anyOf(sources, { ignoreCase: true });
  // Ignoring case narrows a negation: `[!a]` would no longer match `A`.
  const exact = anyOf(sources.filter((source) => /[!^]/.test(source)));
  return (path) => loose.test(path) || exact.test(path);
}

/** The readings that a search has, the glob as plain picomatch, and the glob with only `*` as a wildcard. */
function warySources(glob: string): string[] {
  const onlyStars = glob.split("*").map(literalSource).join("*");
  return [...sourcesOf(glob), glob, onlyStars].flatMap((source) => [source, withoutDrive(source)]);
}

/** Sources for what `source` names, for all that is inside it, and for the folders that lead to it. */
function coveredBy(source: string): string[] {
  const named = normalize(source).replace(/\/$/, "").replace(/^\.$/, "**");
  // As in .gitignore, a name matches at any depth unless a slash comes before its end.
  const whole = /\/./.test(source) || !isInside(source) ? named : `**/${named}`;
  const { fixed } = splitSource(whole);
  const folders = fixed.map((_, index) => literalSource(fixed.slice(0, index + 1).join("/")));
  return [whole, /(^|\/)\*\*$/.test(whole) ? whole : `${whole}/**`, ...folders].filter(Boolean);
}

const tailsOf = (source: string): string[] =>
  source
    .split("/")
    .map((_, index, names) => names.slice(index).join("/"))
    .filter(Boolean);
