import { join, sep } from "node:path";
import { MAX_PAGE_CHARS } from "./lines.js";
import { showPath } from "./refusals.js";
import type { Location } from "./roots.js";

export const IGNORED_NOTE = "What .gitignore names is left out unless you set include_ignored.";
export const UNREADABLE_NOTE = "Some files or folders could not be read.";

/** A path as ripgrep prints it, without its `./` and with forward slashes. */
export function foundPath(printed: string): string {
  return printed.slice(2).replaceAll(sep, "/");
}

/** A path that ripgrep found, in the form that the other file tools accept. */
export function showFound(folder: Location, path: string): string {
  return showPath(join(folder.name, path));
}

/** Sorts as ripgrep does: name by name, in the order of their bytes. Items with the same path keep their order. */
export function inPathOrder<Item extends { path: string }>(items: Item[]): Item[] {
  return items
    .map((item) => ({ item, key: Buffer.from(item.path.replaceAll("/", "\0")) }))
    .sort((a, b) => Buffer.compare(a.key, b.key))
    .map(({ item }) => item);
}

/** A sentence for the end of a result, if it applies. */
export type Note = string | false | undefined;

/** For a search that found nothing, if its glob asks for what is in `.git`. */
export const gitNote = (glob = ""): Note =>
  /^([^!]*\/)?\.git(\/|$)/.test(glob) && ".git is left out unless you give it as path.";

const MAX_NAMED = 3;
/** With a few names cut to this, notes fit in the room that a full page leaves. */
const MAX_NAME_CHARS = 150;

/** A note that says `what` of some paths, and names the first few. */
export function namesNote(what: string, shown: readonly string[]): Note {
  const names = shown
    .slice(0, MAX_NAMED)
    .map((name) => (name.length > MAX_NAME_CHARS ? `…${name.slice(-MAX_NAME_CHARS).toWellFormed()}` : name));
  const more = shown.length > MAX_NAMED ? ` and ${shown.length - MAX_NAMED} more` : "";
  return shown.length > 0 && `${what}: ${names.join(", ")}${more}.`;
}

/** The lines of a result, up to a count and to what one page holds. */
export class Rows {
  readonly #rows: string[] = [];
  #room = MAX_PAGE_CHARS;
  /** How many results are shown. */
  count = 0;
  /** Whether a row was left out for lack of room. */
  capped = false;

  constructor(private readonly limit: number) {}

  /** Adds a row, and says whether it fitted. A row of context around a match does not count towards the limit. */
  add(row: string, counts = true): boolean {
    this.#room -= row.length + 1;
    this.capped ||= this.#room < 0 || (counts && this.count === this.limit);
    if (this.capped) return false;
    this.#rows.push(row);
    if (counts) this.count++;
    return true;
  }

  /** The rows, then any notes in brackets. */
  text(...notes: Note[]): string {
    const note = notes.filter(Boolean).join(" ");
    return [this.#rows.join("\n"), note && `[${note}]`].filter(Boolean).join("\n\n");
  }
}
