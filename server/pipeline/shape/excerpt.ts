import { lineAround, pieceEnd, tailStart } from "./boundary.js";

/** Words that mark the lines of a log which a reader would look for, but not a field that says there is no error. */
const TROUBLE = /(?:error|fail|fatal|panic|exception|traceback)(?!\w{0,4}": ?(?:null|false|0|""|\[\])[,}\s])/gi;
const LONGEST_WORD = "exception".length;
/** How much of a line is shown on each side of such a word. */
const CONTEXT_CHARS = 200;
/** Bounds the search of a text that repeats one error from end to end. */
const MAX_MATCHES = 100_000;
/** For the notes of what was left out, which hold a few numbers. */
const NOTE_CHARS = 150;

interface Trouble {
  /** Each distinct line, with where it first starts. */
  lines: Map<string, number>;
  chars: number;
  complete: boolean;
}

/**
 * At most `maxChars` of a longer text: its head and tail, cut at line ends, and between them the lines that speak of
 * errors, with a note of what was left out. `advice` goes into that note.
 */
export function excerpt(text: string, maxChars: number, advice = ""): string {
  const room = Math.max(0, Math.floor(maxChars) - NOTE_CHARS - advice.length);
  const share = Math.floor(room * 0.4);
  const headEnd = pieceEnd(text, 0, share);
  const leastTail = tailStart(text, share);
  const trouble = findTrouble(text, headEnd, leastTail, room - 2 * share);
  // What the error lines do not need goes to the tail, which is where a command sums up.
  const gapEnd = Math.min(leastTail, tailStart(text, room - headEnd - trouble.chars));
  const shown = [...trouble.lines].flatMap(([line, start]) => (start < gapEnd ? `${line}\n` : [])).join("");

  const lines = countLines(text, headEnd, gapEnd);
  const left = `${gapEnd - headEnd} of ${text.length} characters${lines > 1 ? ` (${lines} lines)` : ""} left out.`;
  const which = trouble.complete ? "Its lines" : "The first of its lines";
  const note = shown
    ? `[${left}${advice} ${which} that mention errors:]\n${shown}[End of the gap.]`
    : `[${left}${advice}]`;
  const head = text.slice(0, headEnd);
  return `${head}${head.endsWith("\n") ? "" : "\n"}${note}\n${text.slice(gapEnd)}`.toWellFormed();
}

function findTrouble(text: string, from: number, to: number, room: number): Trouble {
  const trouble: Trouble = { lines: new Map(), chars: 0, complete: false };
  // At a small limit, one piece of a long line must still fit.
  const context = Math.max(0, Math.min(CONTEXT_CHARS, Math.floor((room - LONGEST_WORD - 1) / 2)));
  // A cut inside a long line may have gone through a word.
  TROUBLE.lastIndex = Math.max(0, from - LONGEST_WORD);
  let shownTo = from;
  for (let matches = 0; matches < MAX_MATCHES; matches++) {
    const match = TROUBLE.exec(text);
    if (!match || match.index >= to) return { ...trouble, complete: true };
    if (TROUBLE.lastIndex <= shownTo) continue;
    const before = Math.max(0, Math.min(context, match.index - shownTo));
    const { start, end } = lineAround(text, [match.index, TROUBLE.lastIndex], before, context);
    const line = text.slice(start, end);
    shownTo = end;
    if (trouble.lines.has(line)) continue;
    if (trouble.chars + line.length + 1 > room) break;
    trouble.lines.set(line, start);
    trouble.chars += line.length + 1;
  }
  return trouble;
}

function countLines(text: string, from: number, to: number): number {
  let lines = 0;
  for (let at = text.indexOf("\n", from); at >= 0 && at < to; at = text.indexOf("\n", at + 1)) lines++;
  return lines;
}
