import { countBreaks, lineAt, lineStart, MAX_LINE_CHARS, numberedLine, skipLines } from "./lines.js";

const MAX_EXCERPT_CHARS = 6000;

/** The share of the wanted text's trigrams that a passage must have to be worth showing. */
const MIN_SIMILARITY = 0.4;

/** What to tell a model whose `wanted` text is not in `text`: the likely mistake, and the passage most like it. */
export function describeMiss(text: string, wanted: string): string {
  if (text === "") return "The file is empty: fill it with an empty old_string.";
  const unnumbered = wanted.replace(/^ *\d+\t/gm, "");
  const numbered = /^ *\d+\t/.test(wanted) ? "Leave out the line numbers that read puts before each line. " : "";
  const passage = closestPassage(text, numbered ? unnumbered : wanted);
  if (!passage) return `${numbered}Nothing in it is close. Read the file again and copy the text exactly.`;
  const [from, to] = passage;
  const cause = numbered || likelyCause(text.slice(Math.max(0, from - wanted.length), to + wanted.length), wanted);
  return `${cause}The nearest text is below. Copy from it exactly.\n${excerpt(text, from, to)}`;
}

/** Names a difference between the two texts that is hard to see, if that is the only difference. */
function likelyCause(passage: string, wanted: string): string {
  const matchesWith = (fold: (text: string) => string): boolean => fold(passage).includes(fold(wanted));
  if (matchesWith((text) => text.replace(/\s/g, ""))) {
    return "It differs only in white space: check tabs, indentation, spaces at line ends and no-break spaces. ";
  }
  if (matchesWith((text) => text.normalize("NFC"))) {
    return "It differs only in how accents are composed (Unicode NFC or NFD): choose text without them. ";
  }
  if (matchesWith((text) => text.replace(/[‘’]/g, "'").replace(/[“”]/g, '"'))) {
    return "It differs only in curly and straight quotes. ";
  }
  return "";
}

/** Slides a window over `text` and counts the trigrams that it shares with `wanted`, in linear time. */
function closestPassage(text: string, wanted: string): [from: number, to: number] | undefined {
  const missing = new Int32Array(2 ** 16);
  let size = 0;
  eachTrigram(wanted, (trigram) => {
    missing[trigram] = (missing[trigram] ?? 0) + 1;
    size++;
  });
  if (size === 0) return undefined;

  const trigrams = new Uint16Array(size);
  const positions = new Int32Array(size);
  const best = { shared: 0, from: 0, to: 0 };
  let seen = 0;
  let shared = 0;
  eachTrigram(text, (trigram, position) => {
    const slot = seen++ % size;
    if (seen > size) {
      const leaving = trigrams[slot] ?? 0;
      const short = (missing[leaving] ?? 0) + 1;
      missing[leaving] = short;
      if (short > 0) shared--;
    }
    const short = missing[trigram] ?? 0;
    missing[trigram] = short - 1;
    if (short > 0) shared++;
    trigrams[slot] = trigram;
    positions[slot] = position;
    if (shared <= best.shared) return;
    best.shared = shared;
    best.from = positions[seen < size ? 0 : seen % size] ?? 0;
    best.to = position + 1;
  });
  return best.shared >= size * MIN_SIMILARITY ? [Math.max(0, best.from - 2), best.to] : undefined;
}

/** Visits a 16-bit hash of every three characters in a row, leaving out white space and ASCII case. */
function eachTrigram(text: string, visit: (trigram: number, position: number) => void): void {
  let first = 0;
  let second = 0;
  for (let position = 0; position < text.length; position++) {
    const code = text.charCodeAt(position);
    if (code <= 0x20 || code === 0xa0) continue;
    const third = code | 0x20;
    if (first !== 0) visit((first * 1369 + second * 37 + third) & 0xffff, position);
    first = second;
    second = third;
  }
}

/** The passage's lines as `read` shows them, with one more on each side. */
function excerpt(text: string, from: number, to: number): string {
  const rows: string[] = [];
  const end = skipLines(text, to, 2);
  let start = lineStart(text, from, 1);
  let room = MAX_EXCERPT_CHARS;
  for (let number = countBreaks(text, 0, start) + 1; start < end; number++) {
    if (room < 0) return `${rows.join("\n")}\n[Read on with offset=${number}.]`;
    const line = lineAt(text, start);
    const column = from - start;
    const farIn = line.length > MAX_LINE_CHARS && column > MAX_LINE_CHARS / 2 && column < line.length;
    const row = numberedLine(number, line, farIn ? column - 100 : 0);
    rows.push(row);
    room -= row.length + 1;
    start += line.length + 1;
  }
  return rows.join("\n");
}
