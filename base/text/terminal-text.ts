// biome-ignore-all lint/suspicious/noControlCharactersInRegex: reading control characters is this file's job.
import { GrowingExcerpt } from "./excerpt.js";
import { Screen } from "./screen.js";

/** The parts of an escape sequence (ECMA-48) between its first character and its last. */
const CSI = /\[([0-?]*)[ -/]*/.source;
/** A title, a link or an image. It ends with its line, so that a stray introducer hides no more than that. */
const STRING = /[\]PX^_][^\x07\x1b\n]*/.source;
const CONTROL = new RegExp(
  String.raw`\x1b(?:${CSI}([@-~])|${STRING}(?:\x07|\x1b\\)|([ -/]*[0-~]))|[\0-\x08\x0b-\x1f\x7f-\x9f]`,
  "g",
);
const UNFINISHED = new RegExp(String.raw`\x1b(?:${CSI}|${STRING}\x1b?|[ -/]*)$`);
/** A longer sequence that has not ended is taken for text. */
const MAX_SEQUENCE_CHARS = 10_000;
const ALTERNATE_SCREEN = /^\?(47|1047|1049)$/;

/**
 * What a person would see of a stream on a terminal: the last frame of a progress bar, and no escape codes. Past
 * `maxChars` it is the two ends, with the lines between them that mention errors.
 */
export class TerminalText {
  readonly #final: GrowingExcerpt;
  readonly #screen = new Screen((text) => this.#final.append(text));
  /** The start of an escape sequence that the last piece ended in. */
  #unfinished = "";

  /** @param advice Goes in the note of what was left out. */
  constructor(maxChars: number, advice = "") {
    this.#final = new GrowingExcerpt(maxChars, advice);
  }

  append(piece: string): this {
    const whole = this.#unfinished + piece;
    this.#unfinished = UNFINISHED.exec(whole.slice(-MAX_SEQUENCE_CHARS))?.[0] ?? "";
    const text = whole.slice(0, whole.length - this.#unfinished.length).replaceAll("\r\n", "\n");
    let start = 0;
    for (const { 0: control, 1: parameters = "", 2: command, 3: short, index } of text.matchAll(CONTROL)) {
      this.#screen.print(text.slice(start, index));
      start = index + control.length;
      if (command) this.#sequence(command, parameters);
      else this.#control(short ?? control);
    }
    this.#screen.print(text.slice(start));
    return this;
  }

  toString(): string {
    return this.#final.endingWith(this.#screen.toString());
  }

  /** Acts on a control character, or on the letter of a short escape sequence. */
  #control(control: string): void {
    const screen = this.#screen;
    if (control === "\r") screen.column = 0;
    else if (control === "\b") screen.moveTo(screen.row, screen.column - 1);
    else if (["\v", "\f", "D", "E"].includes(control)) screen.print("\n");
    // A terminal shows nothing for a NUL, but the names from `find -print0` must not run together.
    else if (control === "\0") screen.print("␀");
    else if (control === "7") screen.saveCursor();
    else if (control === "8") screen.restoreCursor();
    else if (control === "M") screen.moveTo(screen.row - 1, screen.column);
    else if (control === "c") screen.clear();
  }

  #sequence(command: string, parameters: string): void {
    const screen = this.#screen;
    if (ALTERNATE_SCREEN.test(parameters)) {
      if (command === "h") screen.startAfresh();
      else if (command === "l") screen.clear();
    }
    if (command === "m" || !/^[\d;]*$/.test(parameters)) return;
    const [first = 0, second = 0] = parameters.split(";", 2).map(Number);
    const count = first || 1;
    const { row, column } = screen;
    switch (command) {
      case "A":
        return screen.moveTo(row - count, column);
      case "B":
        return screen.moveTo(row + count, column);
      case "C":
        return screen.moveTo(row, column + count);
      case "D":
        return screen.moveTo(row, column - count);
      case "E":
        return screen.moveTo(row + count, 0);
      case "F":
        return screen.moveTo(row - count, 0);
      case "G":
        return screen.moveTo(row, count - 1);
      case "d":
        return screen.moveTo(count - 1, column);
      case "H":
      case "f":
        return screen.moveTo(count - 1, second - 1);
      case "J":
        // 3 erases the scrollback alone, which is kept.
        return first < 3 ? screen.eraseRows(first) : undefined;
      case "K":
        return screen.eraseInRow(first);
      case "L":
        return screen.insertRows(count);
      case "M":
        return screen.deleteRows(count);
      case "P":
        return screen.deleteCharacters(count);
      case "X":
        return screen.eraseCharacters(count);
      case "s":
        return screen.saveCursor();
      case "u":
        return screen.restoreCursor();
    }
  }
}
