/** Whether a cut at `index` would fall between the two halves of a character. */
const splits = (text: string, index: number): boolean => (text.codePointAt(index - 1) ?? 0) > 0xffff;

/**
 * Where a piece that begins at `start` ends, within `most` characters. A line end is used unless it would cost more
 * than half of them, and no character is split.
 */
export function pieceEnd(text: string, start: number, most: number): number {
  const end = start + most;
  if (end >= text.length) return text.length;
  const whole = text.slice(start, end).lastIndexOf("\n") + 1;
  return whole > most / 2 ? start + whole : end - (most > 0 && splits(text, end) ? 1 : 0);
}

/** Where the last piece of a text begins, by the same rules. */
export function tailStart(text: string, most: number): number {
  const start = text.length - most;
  const lineStart = text.indexOf("\n", start - 1) + 1;
  return lineStart > 0 && lineStart - start < most / 2 ? lineStart : start + (splits(text, start) ? 1 : 0);
}

/** The line that holds `from` to `to`, or as much of it as lies within `before` and `after` characters of them. */
export function lineAround(
  text: string,
  [from, to]: [number, number],
  before: number,
  after: number,
): { start: number; end: number } {
  const earliest = Math.max(0, from - before);
  const start = earliest + text.slice(earliest, from).lastIndexOf("\n") + 1;
  const rest = text.slice(to, to + after);
  const end = to + (rest.includes("\n") ? rest.indexOf("\n") : rest.length);
  return { start: start + (splits(text, start) ? 1 : 0), end: end - (splits(text, end) ? 1 : 0) };
}
