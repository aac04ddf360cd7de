// How a glob is read, for rules and for the `glob` and `grep` tools alike. A "source" is a pattern in picomatch's
// syntax, in which the punctuation that belongs to a name has been escaped.

import picomatch from "picomatch";
import { unwrap } from "./spelling.js";

/** Beyond this many alternatives, braces are left for picomatch, which matches them without listing them. */
const MAX_ALTERNATIVES = 32;

/** An escape, an extended glob or a group of alternatives, a set in brackets, or a lone parenthesis or quote. */
const TOKEN = /\\.|[@!+*?]\((?:[^()]|\([^()]*\))*\)|\([^()|]*\|[^()]*\)|\[(?:\[:\w+:\]|[^\]/])+\]+|[()"]/gs;

const escapePunctuation = (text: string): string =>
  text.replace(/\\.|[()[\]|"]/gs, (token) => (token.length > 1 ? token : `\\${token}`));

/**
 * The one meaning that a glob surely has. Parentheses are part of a name, as in `app/(shop)`, unless they hold a `|` or
 * belong to an extended glob. So are brackets that make no sense as a set, as in `[...slug]` and `[user-id]`.
 */
export function usualSource(glob: string): string {
  return glob.replace(TOKEN, (token) => {
    const isName = token.length === 1 || (token[0] === "[" && (/^\[+\.\.\./.test(token) || !isValid(token)));
    return isName ? escapePunctuation(token) : token;
  });
}

/** All that a person may mean by a glob, the usual meaning first. Readings that are not valid globs are left out. */
export function sourcesOf(glob: string): string[] {
  const spellings = [glob, unwrap(glob)]
    .flatMap((each) => [each, ...listed(each)])
    .flatMap((each) => [each, each.replace(/\\+/g, "/")])
    .flatMap((each) => [each, loosened(each)]);
  const sources = [...new Set(spellings)]
    .flatMap(alternativesOf)
    .flatMap((each) => [usualSource(each), escapePunctuation(each)]);
  return [...new Set(sources)].filter(isValid);
}

/** The globs in a list such as `*.ts, *.js`. Each needs a wildcard, since a name can hold commas and spaces too. */
export function listed(glob: string): string[] {
  const parts = glob.match(/(?:\{[^{}]*\}|\([^()]*\)|[^\s,;|])+/g) ?? [];
  return parts.every((part) => /\*[./]|\/\*/.test(part)) ? parts : [];
}

/** Mends the usual slips: `*.{ts, js}`, `*.{ts}`, and `src/**.ts` for any depth. */
function loosened(glob: string): string {
  return glob
    .replace(/\{[^{}]*,[^{}]*\}/g, (braces) => braces.replace(/, +/g, ","))
    .replace(/(?<=\.)\{(\w+)\}/g, "$1")
    .replace(/\/\*\*(?=[^/*])/g, "/**/*");
}

/** `{a,b}/c` as `a/c` and `b/c`, so that each alternative has its own leading folders. */
function alternativesOf(glob: string): string[] {
  let globs = [glob];
  // An escape or a set could hide a brace or a comma, and an extended glob could negate the alternatives.
  if (!glob.includes("/") || /\\|!\(|\[[^\]]*[{},]/.test(glob)) return globs;
  for (;;) {
    const next = globs.flatMap((each) => {
      const [, before, choices, after] = /^(.*?)\{([^{}]*,[^{}]*)\}(.*)$/s.exec(each) ?? [];
      return choices ? choices.split(",").map((choice) => `${before}${choice}${after}`) : each;
    });
    if (next.length === globs.length || next.length > MAX_ALTERNATIVES) return globs;
    globs = next;
  }
}

/** Splits a source into the leading names that have no wildcard, unescaped, and the rest. */
export function splitSource(source: string): { fixed: string[]; rest: string[] } {
  const names = source.split("/");
  const wild = names.findIndex((name) => /[*?[({|]/.test(name.replace(/\\./gs, "")));
  const count = wild === -1 ? names.length : wild;
  return { fixed: names.slice(0, count).map((name) => name.replace(/\\(.)/gs, "$1")), rest: names.slice(count) };
}

/** The source that matches exactly this path. */
export const literalSource = (path: string): string => path.replace(/[\\*?[\](){}|"]/g, "\\$&");

/** Compiles a source. Wildcards match dotfiles. Throws if it is not a valid glob. */
export function compileSource(source: string): RegExp {
  // Without `debug`, a broken pattern silently matches nothing.
  return picomatch.makeRe(source, { dot: true, posix: true, nonegate: true, flags: "s", debug: true, windows: false });
}

function isValid(source: string): boolean {
  try {
    compileSource(source);
    return true;
  } catch {
    return false;
  }
}

/** One expression for the paths that any of `sources` matches. A source that is not valid matches nothing. */
export function anyOf(sources: readonly string[], { ignoreCase = false } = {}): RegExp {
  const parts = [...new Set(sources)].filter(isValid).map((source) => compileSource(source).source);
  return new RegExp(parts.join("|") || "^(?!)", ignoreCase ? "is" : "s");
}
