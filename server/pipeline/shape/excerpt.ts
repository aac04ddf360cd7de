/** Words that mark the lines of a log which a reader would look for. */
const TROUBLE = /error|fail|fatal|panic|exception|traceback/gi;
const MAX_TROUBLE_LINE_CHARS = 300;
/** For the notes of what was left out, which hold a few numbers. */
const NOTE_CHARS = 150;

/**
 * At most `maxChars` of a longer text: its head and tail, cut at line ends, and between them the lines that speak of
 * errors, with a note of what was left out. `advice` goes into that note.
 */
export function excerpt(text: string, maxChars: number, advice = ""): string {
  const room = Math.max(0, maxChars - NOTE_CHARS - advice.length);
  const share = Math.floor(room * 0.4);
  const headEnd = cutAfter(text, share);
  let tailStart = cutBefore(text, text.length - share);
  const trouble = troubleLines(text, headEnd, tailStart, room - 2 * share);
  // What the error lines do not need goes to the tail, which is where a command sums up.
  if (trouble === "") tailStart = cutBefore(text, text.length - (room - headEnd));

  const lines = countLines(text, headEnd, tailStart);
  const left = `${tailStart - headEnd} of ${text.length} characters${lines > 1 ? ` (${lines} lines)` : ""} left out.`;
  const note = trouble
    ? `[${left}${advice} Its lines that mention errors:]\n${trouble}[End of the gap.]`
    : `[${left}${advice}]`;
  const head = text.slice(0, headEnd);
  return detach(`${head}${head.endsWith("\n") ? "" : "\n"}${note}\n${text.slice(tailStart)}`.slice(0, maxChars));
}

const isLowSurrogate = (text: string, index: number): boolean => (text.charCodeAt(index) & 0xfc00) === 0xdc00;

/** A line end is used unless it would cost more than half of the room; nor is a character ever split. */
function cutAfter(text: string, most: number): number {
  const lineEnd = text.lastIndexOf("\n", most - 1) + 1;
  return lineEnd > most / 2 && lineEnd <= most ? lineEnd : most - (isLowSurrogate(text, most) ? 1 : 0);
}

function cutBefore(text: string, least: number): number {
  const lineStart = text.indexOf("\n", least - 1) + 1;
  return lineStart > 0 && lineStart - least < (text.length - least) / 2
    ? lineStart
    : least + (isLowSurrogate(text, least) ? 1 : 0);
}

function troubleLines(text: string, from: number, to: number, room: number): string {
  const middle = text.slice(from, to);
  let found = "";
  TROUBLE.lastIndex = 0;
  for (let match = TROUBLE.exec(middle); match; match = TROUBLE.exec(middle)) {
    const lineEnd = middle.indexOf("\n", match.index);
    const end = lineEnd < 0 ? middle.length : lineEnd;
    const lineStart = middle.lastIndexOf("\n", match.index) + 1;
    const start = end - lineStart > MAX_TROUBLE_LINE_CHARS ? Math.max(lineStart, match.index - 100) : lineStart;
    const line = `${middle.slice(start, Math.min(end, start + MAX_TROUBLE_LINE_CHARS))}\n`;
    if (found.length + line.length > room) break;
    found += line;
    TROUBLE.lastIndex = end;
  }
  return found;
}

function countLines(text: string, from: number, to: number): number {
  let lines = 0;
  for (let at = text.indexOf("\n", from); at >= 0 && at < to; at = text.indexOf("\n", at + 1)) lines++;
  return lines;
}

/** Checking the text flattens it into a string of its own, so that it does not keep the whole alive. */
const detach = (text: string): string => text.toWellFormed();
