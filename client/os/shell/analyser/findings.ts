import type { Effect } from "../../../../protocol/tool.js";
import { worstEffect } from "../../../../protocol/trust.js";
import { Parts } from "./parts.js";
import { UNKNOWN } from "./value.js";

/**
 * How a command uses a path. `guess` is for an unknown program's argument, which may be no path, or a path that is
 * changed.
 */
export type Use = "read" | "change" | "guess";

/** A path that a command names, with the working folder that it is relative to. */
export interface PathUse {
  path: string;
  folder: string;
  use: Use;
}

/**
 * A step that puts something at `path`, where a file may already be.
 * - `file`: it writes that file.
 * - `guess`: an unknown program has `path` after a flag such as `-o`.
 * - `folder`: it writes files of any name in that folder, as unpacking an archive does.
 * - `copy` and `move`: `source` arrives there. A link counts as moved, since what is written to it reaches its source.
 */
export type Placement = { path: string } & ({ kind: "file" | "guess" | "folder" } | Transfer);

export interface Transfer {
  kind: "copy" | "move";
  source: string;
  /** The name that the source takes inside `path`. */
  name: string;
  /** Whether the source goes inside `path`. Unset, it does if `path` is a folder. */
  inside: boolean | undefined;
  /** False if the program leaves an existing file alone. */
  replaces: boolean;
}

/** What the parts of one command add up to. */
export class Findings {
  effect: Effect = "read";
  /** The actions that a standing grant would cover, such as `runs npm test`. */
  readonly actions = new Set<string>();
  /** Set when `actions` do not describe every change, so that a grant covers only this exact command. */
  exact = false;
  readonly parts = new Parts();
  readonly paths = new Map<string, PathUse>();
  readonly placements = new Map<string, Placement & { folder: string }>();
  /** The absolute paths of the folders that the command makes. */
  readonly madeFolders = new Set<string>();
  #evaluates = false;
  #quotesCode = false;

  /** Notes a change. Without an `action` to name it, a grant covers only this exact command. */
  write(action?: string): void {
    this.effect = worstEffect(this.effect, "write");
    this.parts.note("write", action);
    if (action === undefined) this.exact = true;
    else this.actions.add(action);
  }

  /** Notes a change that is hard to undo, or code that cannot be analysed and so could make such a change. */
  destructive(): void {
    this.effect = "destructive";
    this.parts.note("destructive");
  }

  /** Notes code that cannot be read, and so could be any command. */
  unreadable(): void {
    this.destructive();
    this.parts.run([UNKNOWN]);
  }

  /** Notes that bash evaluates a value as arithmetic or as a variable's name, where `a[$(…)]` would run a command. */
  evaluates(): void {
    this.#evaluates = true;
    this.write();
    if (this.#quotesCode) this.unreadable();
  }

  /** Notes literal text. If the text holds a command substitution, an evaluation elsewhere could run it. */
  literal(text: string): void {
    this.#quotesCode ||= /\$\(|`/.test(text);
    if (this.#quotesCode && this.#evaluates) this.unreadable();
  }

  addPath(pathUse: PathUse): void {
    this.paths.set(JSON.stringify(pathUse), pathUse);
  }
}
