import { MAX_COMMAND_CHARS } from "../../../../base/rules/rule.js";
import type { CommandPart, Effect } from "../../../../protocol/tool.js";
import { worstEffect } from "../../../../protocol/trust.js";
import { isKnown } from "./value.js";

/** A line whose parts take more text than this counts as one that could run anything. */
const MAX_CHARS = 200_000;
/** A program's further operands are left out. */
const MAX_WORDS = 128;
/** The actions that do no more than the file tools can. */
const EDITS_FILES = /^(writes|runs (mkdir|touch|cp|mv|tee))( |$)/;

/** A part that could be any command at all. */
export const ANYTHING: CommandPart = { words: [null], effect: "destructive" };

interface Program extends Pick<CommandPart, "words" | "effect" | "startedBy"> {
  index: number;
  actions: Set<string>;
}

/** Records which program of a line makes each change, for rules and grants that cover a line part by part. */
export class Parts {
  readonly #programs = new Map<string, Program>();
  #chars = 0;
  /** The shell's own changes, such as redirects. */
  readonly #shell = this.#add([], undefined);
  #running = this.#shell;

  /** Puts what `analyse` notes down to this program. */
  run(words: readonly string[], analyse?: () => void): void {
    const outer = this.#running;
    this.#running = this.#add(words, outer === this.#shell ? undefined : outer.index);
    analyse?.();
    this.#running = outer;
  }

  /** Notes text in which a command may start at any word, such as the arguments of `sudo`. */
  mayRun(texts: readonly string[]): void {
    const words = texts.flatMap((text) => text.replace(/["'\\]/g, "").match(/[^\s;&|()`=!]+/g) ?? []);
    const first = words.findIndex((word) => !word.startsWith("-"));
    for (const [index, word] of words.entries()) {
      if (this.#chars > MAX_CHARS) return;
      if (isKnown(word) ? !word.startsWith("-") : index === first) this.run(words.slice(index, index + MAX_WORDS));
    }
  }

  note(effect: Effect, action?: string): void {
    this.#running.effect = worstEffect(this.#running.effect, effect);
    if (action !== undefined) this.#running.actions.add(action);
  }

  /** With `exactKind`, that is the kind of every change, since the actions do not describe them all. */
  list(exactKind?: string): CommandPart[] {
    if (this.#chars > MAX_CHARS) return [ANYTHING];
    const partsOf = ({ words, effect, startedBy, actions }: Program): CommandPart[] => {
      // The shell is listed last, so each index is one less.
      const part = { words, effect, ...(startedBy !== undefined && { startedBy: startedBy - 1 }) };
      if (effect !== "write") return [part];
      if (exactKind !== undefined) return [{ ...part, kind: exactKind }];
      return [...actions].map((kind) => ({ ...part, kind, ...(EDITS_FILES.test(kind) && { editsFiles: true }) }));
    };
    const programs = [...this.#programs.values()].slice(1).map(partsOf);
    const shell = this.#shell.effect === "read" ? [] : partsOf(this.#shell);
    return [
      ...programs.flatMap((parts) => parts.slice(0, 1)),
      ...programs.flatMap((parts) => parts.slice(1)),
      ...shell,
    ];
  }

  #add(given: readonly string[], startedBy: number | undefined): Program {
    const words = given
      .filter((word, index) => index < MAX_WORDS || word.startsWith("-") || !isKnown(word))
      .map((word) => (isKnown(word) ? word.slice(0, MAX_COMMAND_CHARS + 1).toWellFormed() : null));
    const key = JSON.stringify([startedBy, words]);
    const index = this.#programs.size;
    if (!this.#programs.has(key)) this.#chars += key.length;
    const program = this.#programs.get(key) ?? { words, effect: "read", startedBy, index, actions: new Set() };
    this.#programs.set(key, program);
    return program;
  }
}

/** What text that is not valid bash may run, should a shell read it. */
export function loosePartsOf(text: string): CommandPart[] {
  const parts = new Parts();
  parts.mayRun([text]);
  return parts.list();
}
