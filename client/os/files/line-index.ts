import { refusal } from "./refusals.js";

/** Searching blocks the event loop, and takes quadratic time in a file whose lines repeat. */
const MAX_COMPARISONS = 50_000_000;

/** Finds runs of lines in a file. White space at the end of a line counts only where it tells two places apart. */
export class LineIndex {
  /** The indexes of the lines, by their text without white space at the end. Made on first use. */
  #places: Map<string, number[]> | undefined;
  #comparisons = 0;

  constructor(
    private readonly name: string,
    readonly lines: readonly string[],
  ) {}

  hasAt(wanted: readonly string[], start: number, { exactly = false } = {}): boolean {
    return wanted.every((text, offset) => {
      const line = this.#line(start + offset);
      return line === text || (!exactly && line?.trimEnd() === text.trimEnd());
    });
  }

  /** Where each run of these lines starts, in ascending order. `wanted` is not empty. */
  findAll(wanted: readonly string[]): number[] {
    this.#places ??= placesOf(this.lines);
    const places = wanted.map((text) => this.#places?.get(text.trimEnd()) ?? []);
    const rarest = places.reduce((best, each) => (each.length < best.length ? each : best));
    const offset = places.indexOf(rarest);
    const starts = rarest.map((index) => index - offset).filter((start) => this.hasAt(wanted, start));
    const exact = starts.filter((start) => this.hasAt(wanted, start, { exactly: true }));
    return exact.length > 0 ? exact : starts;
  }

  /**
   * The lines from `start` on that are `text`, however indented. If there are none, those that start with its whole
   * words, or else those that start with it at all.
   */
  findAnchors(text: string, start: number): number[] {
    const [whole, words, letters]: [number[], number[], number[]] = [[], [], []];
    for (let index = start; index < this.lines.length; index++) {
      const line = this.#line(index)?.trim();
      if (line === text) whole.push(index);
      else if (line?.startsWith(text)) (/^\w\w/.test(line.slice(text.length - 1)) ? letters : words).push(index);
    }
    return [whole, words].find((found) => found.length > 0) ?? letters;
  }

  #line(index: number): string | undefined {
    if (++this.#comparisons <= MAX_COMPARISONS) return this.lines[index];
    throw refusal("too_large", this.name, "takes too long to search for these hunks. Give their exact line numbers.");
  }
}

function placesOf(lines: readonly string[]): Map<string, number[]> {
  const places = new Map<string, number[]>();
  for (const [index, line] of lines.entries()) {
    const text = line.trimEnd();
    if (!places.get(text)?.push(index)) places.set(text, [index]);
  }
  return places;
}
