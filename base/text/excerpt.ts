import { pieceEnd, tailStart } from "./boundary.js";
import { ErrorLines, type Line } from "./error-lines.js";

/** For the notes of what was left out, which hold a few numbers. */
const NOTE_CHARS = 150;

/**
 * At most `maxChars` of a longer text: its head and tail, cut at line ends, and between them the lines that speak of
 * errors, with a note of what was left out. `advice` goes into that note.
 */
export function excerpt(text: string, maxChars: number, advice = ""): string {
  const room = Math.max(0, Math.floor(maxChars) - NOTE_CHARS - advice.length);
  const share = Math.floor(room * 0.4);
  const headEnd = pieceEnd(text, 0, share);
  const leastTail = tailStart(text, share);
  const errors = new ErrorLines(room - 2 * share).scan(text, headEnd, leastTail).best();
  // What the error lines do not need goes to the tail, which is where a command sums up.
  const gapEnd = Math.min(leastTail, tailStart(text, room - headEnd - errors.chars));
  const lines = countLines(text, headEnd, gapEnd);
  const left = `${gapEnd - headEnd} of ${text.length} characters${lines > 1 ? ` (${lines} lines)` : ""} left out.`;
  const shown = errors.lines.filter(([, start]) => start < gapEnd);
  return aroundGap(
    text.slice(0, headEnd),
    { note: left + advice, lines: shown, complete: errors.complete },
    text.slice(gapEnd),
  );
}

/** The excerpt of a text that arrives in pieces and may never end. Memory is bounded by a few times `maxChars`. */
export class GrowingExcerpt {
  /** Set once the text has outgrown `maxChars`. */
  #head: string | undefined;
  #tail = "";
  #length = 0;
  readonly #share: number;
  readonly #errors: ErrorLines;

  constructor(
    private readonly maxChars: number,
    private readonly advice: string,
  ) {
    this.#share = Math.floor(maxChars * 0.4);
    this.#errors = new ErrorLines(maxChars - 2 * this.#share);
  }

  append(text: string): void {
    this.#tail += text;
    this.#length += text.length;
    // Cutting copies the tail, so it is not done for every piece.
    if (this.#tail.length > this.maxChars) [this.#head, this.#tail] = this.#cut(this.#tail, this.#length, this.#errors);
  }

  /** The text so far and then `ending`, or their excerpt with its note. */
  endingWith(ending: string): string {
    const length = this.#length + ending.length;
    if (length <= this.maxChars) return this.#tail + ending;
    const errors = this.#errors.copy();
    const [head, tail] = this.#cut(this.#tail + ending, length, errors);
    const note = `${length - head.length - tail.length} of ${length} characters left out.${this.advice}`;
    return aroundGap(head, { note, ...errors.best() }, tail);
  }

  /** Gives the head and the tail, and hands what lies between them to `errors`. `rest` ends at `length`. */
  #cut(rest: string, length: number, errors: ErrorLines): [head: string, tail: string] {
    const from = this.#head === undefined ? pieceEnd(rest, 0, this.#share) : 0;
    const to = rest.length > this.#share ? tailStart(rest, this.#share) : 0;
    errors.scan(rest, from, to, length - rest.length);
    return [this.#head ?? rest.slice(0, from), rest.slice(to)];
  }
}

function aroundGap(head: string, gap: { note: string; lines: Line[]; complete: boolean }, tail: string): string {
  const shown = gap.lines.map(([line]) => `${line}\n`).join("");
  const which = gap.complete ? "Its lines" : "The first of its lines";
  const note = shown ? `[${gap.note} ${which} that mention errors:]\n${shown}[End of the gap.]` : `[${gap.note}]`;
  return `${head}${head.endsWith("\n") ? "" : "\n"}${note}\n${tail}`.toWellFormed();
}

function countLines(text: string, from: number, to: number): number {
  let lines = 0;
  for (let at = text.indexOf("\n", from); at >= 0 && at < to; at = text.indexOf("\n", at + 1)) lines++;
  return lines;
}
