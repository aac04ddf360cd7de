import type { Effect } from "../../../../protocol/tool.js";
import { worstEffect } from "../../../../protocol/trust.js";

/** `guess` is for an argument of an unknown program: it may be no path at all, or one that is changed. */
export type Use = "read" | "change" | "guess";

/** A path that a command names, and the folder in which it does. */
export interface Place {
  path: string;
  folder: string;
  use: Use;
}

/** What the parts of one command add up to. */
export class Findings {
  effect: Effect = "read";
  /** What a standing grant would name, such as `runs npm test`. */
  readonly deeds = new Set<string>();
  /** The deeds do not tell the whole story, so a grant covers only this very command. */
  exact = false;
  readonly places = new Map<string, Place>();
  #evaluates = false;
  #quotesCode = false;

  /** A change. Without a `deed` to name it by, a grant covers only this very command. */
  write(deed?: string): void {
    this.effect = worstEffect(this.effect, "write");
    if (deed === undefined) this.exact = true;
    else this.deeds.add(deed);
  }

  /** Something hard to undo, or code that cannot be seen and so could be. */
  destructive(): void {
    this.effect = "destructive";
  }

  /** Bash takes a value as arithmetic or as a variable's name, where `a[$(…)]` would run a command. */
  evaluates(): void {
    this.#evaluates = true;
    this.write();
    if (this.#quotesCode) this.destructive();
  }

  /** Text that bash does not run where it stands. */
  literal(text: string): void {
    this.#quotesCode ||= /\$\(|`/.test(text);
    if (this.#quotesCode && this.#evaluates) this.destructive();
  }

  place(place: Place): void {
    this.places.set(JSON.stringify(place), place);
  }
}
