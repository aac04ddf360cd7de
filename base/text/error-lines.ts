import { lineAround } from "./boundary.js";

const MENTION = /error|fail|fatal|panic|exception|traceback/i;
/**
 * What marks the lines of a log that a reader would look for, most telling first: a failed test, an error, and any
 * mention of one. A lower rank never crowds out a higher one.
 */
const RANKS = [
  /\bFAIL(?:ED|URE)?\b|\bnot ok\b|[✗✕✖✘❌]| × (?!\d)/,
  /\b(?:ERROR|FATAL|PANIC|ERR!|Traceback|[Ss]egmentation fault|panicked)(?!\w)|(?:[Ee]rror|Exception|fatal|panic)(?:\[\w{1,9}\]| TS\d{1,9})?:/,
  MENTION,
];
const SAYS_NONE = /\w{0,4}": ?(?:null|false|0|""|\[\])[,}\s]/.source;
/** Finds what may be one of these marks, but no JSON field that says there is no error. */
const searchFor = (marks: RegExp[]): RegExp =>
  new RegExp(`(?:${marks.map(({ source }) => source).join("|")})(?!${SAYS_NONE})`, "gi");
/** By rank: the search for lines of that rank or a higher one. */
const SEARCHES = RANKS.map((_, rank) => searchFor(RANKS.slice(0, rank + 1)));
/** For a text without `SLOW_MARKS`. These few words are in every other mark, and V8 finds them five times as fast. */
const QUICK_SEARCHES = SEARCHES.with(-1, searchFor([MENTION, /err!|fault(?<=mentation fault)/]));
const SLOW_MARKS = ["not ok", ..."✗✕✖✘❌×"];
/** A test that passed, whatever words its name has. */
const PASSED = /^\s*(?:ok\b|PASS|[✓✔√])|\b(?:PASSED|\.\.\. ok)\b/;
const LONGEST_MARK = "Segmentation fault".length;
/** More than a search reads after the start of a mark. */
const LOOKAHEAD_CHARS = 64;
/** How much of a line is shown on each side of its mark. */
const CONTEXT_CHARS = 200;
/** After this many matches the lowest rank is given up, which bounds the search of a text that repeats one error. */
const MAX_MATCHES = 100_000;

/** A line, or a piece of a long one, with where it first starts. */
export type Line = [text: string, start: number];

/** Collects the distinct lines that mention errors from the parts of a text that are left out. */
export class ErrorLines {
  #ranks = RANKS.map(() => ({ lines: new Map<string, number>(), chars: 0 }));
  /** The lowest rank that is still looked for. */
  #lowest = RANKS.length - 1;
  #matches = 0;

  /** @param room The most characters of lines to give. */
  constructor(private readonly room: number) {}

  /** Searches `text` between two positions. `offset` is where `text` begins in the whole. */
  scan(text: string, from: number, to: number, offset = 0): this {
    // At a small limit, one piece of a long line must still fit.
    const context = Math.max(0, Math.min(CONTEXT_CHARS, Math.floor((this.room - LONGEST_MARK - 1) / 2)));
    // A cut inside a long line may have gone through a mark.
    let next = Math.max(0, from - LONGEST_MARK);
    let shownTo = from;
    const searched = text.slice(0, to + LOOKAHEAD_CHARS);
    const searches = SLOW_MARKS.some((mark) => occurs(mark, searched, next)) ? SEARCHES : QUICK_SEARCHES;
    for (let search = searches[this.#lowest]; search; search = searches[this.#lowest]) {
      search.lastIndex = next;
      const match = search.exec(searched);
      if (!match || match.index >= to) break;
      next = search.lastIndex;
      if (next <= shownTo) continue;
      const before = Math.max(0, Math.min(context, match.index - shownTo));
      const { start, end } = lineAround(text, [match.index, next], before, context);
      shownTo = end;
      this.#add(text.slice(start, end), offset + start);
    }
    return this;
  }

  /** The most telling lines that fit, in their order, and whether they are all. */
  best(): { lines: Line[]; chars: number; complete: boolean } {
    const all = this.#ranks.flatMap(({ lines }) => [...lines]);
    const lines: Line[] = [];
    let chars = 0;
    for (const line of all) {
      if (chars + line[0].length + 1 > this.room) break;
      chars += line[0].length + 1;
      lines.push(line);
    }
    const complete = lines.length === all.length && this.#lowest === RANKS.length - 1;
    return { lines: lines.sort((a, b) => a[1] - b[1]), chars, complete };
  }

  copy(): ErrorLines {
    const copy = new ErrorLines(this.room);
    copy.#ranks = this.#ranks.map(({ lines, chars }) => ({ lines: new Map(lines), chars }));
    copy.#lowest = this.#lowest;
    return copy;
  }

  #add(line: string, start: number): void {
    const rank = PASSED.test(line) ? RANKS.length - 1 : RANKS.findIndex((mark) => mark.test(line));
    const kept = this.#ranks[rank];
    if (kept && rank <= this.#lowest && !kept.lines.has(line)) {
      kept.chars += line.length + 1;
      // A slice would keep the whole of the text that it came from in memory.
      if (kept.chars <= this.room) kept.lines.set(structuredClone(line), start);
      else this.#lowest = rank - 1;
    }
    if (++this.#matches % MAX_MATCHES === 0 && this.#lowest > 0) this.#lowest--;
  }
}

/** As `includes`, which stops at each of a mark's first letter. The last letter of "not ok" is far rarer. */
function occurs(mark: string, text: string, from: number): boolean {
  const last = mark.slice(-1);
  for (let at = text.indexOf(last, from); at >= 0; at = text.indexOf(last, at + 1))
    if (text.endsWith(mark, at + 1)) return true;
  return false;
}
