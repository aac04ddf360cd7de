import { opendirSync } from "node:fs";
import { isAbsolute } from "node:path";
import type { StateTracker } from "./state-tracker.js";
import { EXAMPLE, example, isKnown, NAME, NUMBER, UNKNOWN } from "./value.js";

// A template is a word after substitution. Its quoted characters are written as `\` and two hex digits, so each brace,
// space, tilde and wildcard left in it is one that bash acts on. The exception is a `?` or `~` after a NUL, which is
// part of a placeholder from value.ts.

const MAX_FIELDS = 1000;
const MAX_FOLDER_ENTRIES = 10_000;
const WILDCARD = /(?<!\0)[*?]|\[.+\]/;
/** An unknown value that bash splits may become several words, so it is modelled as two. */
export const SEVERAL = `${UNKNOWN} ${UNKNOWN}`;

const hex = (character: string): string => `\\${character.charCodeAt(0).toString(16).padStart(2, "0")}`;

/** The template for text that bash takes literally. */
export const quoted = (value: string): string => value.replace(/(?<!\0)[\\{},~*?[\] \t\n]/g, hex);

/** The template for an expansion outside quotes, which bash splits and matches against file names. */
export function unquoted(value: string): string {
  const template = value.replace(/(?<!\0)[\\{},~]/g, hex).replace(/[\t\n]/g, " ");
  return template.replaceAll(UNKNOWN, SEVERAL).replaceAll(NAME, `${NAME} ${NAME}`);
}

/** The template for source text outside quotes. */
export function bare(source: string): string {
  return source.replace(/\\(.?)/gs, (_, next: string) => (next === "\n" ? "" : quoted(next || "\\")));
}

/** A template as one value, as in an assignment. */
export function single(template: string, tracker: StateTracker): string {
  return decode(expandTilde(template, tracker));
}

/** The arguments that a template becomes. */
export function fields(template: string, tracker: StateTracker): string[] {
  return expandBraces(template)
    .flatMap((choice) => expandTilde(choice, tracker).split(" "))
    .filter((field) => field !== "")
    .flatMap((field) => (WILDCARD.test(field) ? expandGlob(field, tracker) : [decode(field)]));
}

/**
 * Marks where quotes stood. It keeps a field that would otherwise be empty, and stops a tilde after it from expanding.
 */
export const QUOTES = "\\00";

function decode(template: string): string {
  return template.replace(/\\(..)/g, (_, code) =>
    code === "00" ? "" : String.fromCharCode(Number.parseInt(code, 16)),
  );
}

function expandBraces(template: string): string[] {
  const text = template.replace(/\{\d+\.\.\d+\}/g, `{${NUMBER},${NUMBER}}`);
  const [, before, choices, after = ""] = /^([^{}]*)\{([^{}]*,[^{}]*)\}(.*)$/s.exec(text) ?? [];
  if (choices === undefined) return /\{.*,.*\}|\{[^{}]*\.\.[^{}]*\}/s.test(text) ? [SEVERAL] : [text];
  const ends = expandBraces(after);
  const middles = choices.split(",");
  if (middles.length * ends.length > MAX_FIELDS) return [SEVERAL];
  return middles.flatMap((middle) => ends.map((end) => before + middle + end));
}

function expandTilde(template: string, tracker: StateTracker): string {
  return template.replace(/^(\w+=)?~([^/\\]*)(?=\/|$)/, (_, name = "", user) => {
    const home = user === "" ? tracker.get("HOME") : UNKNOWN;
    // Another user's home is modelled as a path outside the roots.
    return name + quoted(isKnown(home) ? home : `${EXAMPLE}/~${user}`);
  });
}

/** Expands a glob against the files that exist now, since a match may be a symlink or be named like a flag. */
function expandGlob(field: string, tracker: StateTracker): string[] {
  const matches = tracker.state.folders.map((folder) => matchesIn(folder, field, tracker));
  if (!matches.every((some) => some !== undefined)) {
    const unseen = decode(field.replace(new RegExp(WILDCARD, "g"), NAME));
    return [unseen, unseen];
  }
  return matches.flatMap((some) => (some.length > 0 ? some : [decode(field)]).map((path) => EXAMPLE + path));
}

/** A glob's matches in `folder`, or `undefined` if they cannot be known. */
function matchesIn(folder: string, field: string, tracker: StateTracker): string[] | undefined {
  const pattern = example(field);
  if (!isKnown(folder) || !isKnown(pattern)) return undefined;
  let paths = [""];
  for (const [index, segment] of pattern.split("/").entries()) {
    const slash = index > 0 ? "/" : "";
    const matcher = WILDCARD.test(segment) ? matcherFor(segment) : undefined;
    const next: string[] = [];
    for (const path of paths) {
      const parent = path + slash;
      const names = matcher ? namesIn(isAbsolute(parent) ? parent : `${folder}/${parent}`, tracker) : [decode(segment)];
      if (!names) return undefined;
      next.push(...names.filter((name) => matcher?.test(name) ?? true).map((name) => parent + name));
      if (next.length > MAX_FIELDS) return undefined;
    }
    paths = next;
  }
  return paths;
}

/**
 * A regular expression for one segment of a glob. It may match more than bash would, never less: `[…]` matches any
 * character.
 */
function matcherFor(segment: string): RegExp {
  const source = segment.replaceAll(QUOTES, "").replace(/\[.+\]|\*+|\\..|\W/gsu, (piece) => {
    if (piece.startsWith("*") || /^\[.+\].*\]$/s.test(piece)) return ".*";
    if (piece === "?" || /^\[./s.test(piece)) return ".";
    return `\\u{${decode(piece).codePointAt(0)?.toString(16)}}`;
  });
  return new RegExp(`^${decode(segment).startsWith(".") ? "" : "(?!\\.)"}${source}$`, "su");
}

function namesIn(folder: string, tracker: StateTracker): string[] | undefined {
  if (!tracker.isInside(folder)) {
    tracker.notePath(folder, "read");
    return [];
  }
  // Before version 5.2, bash matches `.*` with the parent folder.
  const names = [".."];
  try {
    const entries = opendirSync(folder);
    for (let entry = entries.readSync(); entry && names.length <= MAX_FOLDER_ENTRIES; entry = entries.readSync()) {
      names.push(entry.name);
    }
    entries.closeSync();
  } catch {
    return [];
  }
  return names.length > MAX_FOLDER_ENTRIES ? undefined : names.sort();
}
