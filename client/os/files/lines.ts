/** Longer lines are minified code or data, and would crowd out the rest. */
export const MAX_LINE_CHARS = 2000;

/**
 * With its notes, a page stays under the 30,000 characters at which a server cuts a result, which would lose the next
 * offset.
 */
export const MAX_PAGE_CHARS = 27_500;

export const LINE_END = /\r\n?|\n/g;

const PIECE_CHARS = 2 ** 16;

/** The text with every line end as `\n`: what a model reads, and what its strings are matched against. */
export function withPlainEnds(text: string): string {
  if (!text.includes("\r")) return text;
  // The text is converted in pieces, because one `replace` holds all its matches at once: gigabytes for a large file of
  // short lines.
  const pieces: string[] = [];
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + PIECE_CHARS + (text[start + PIECE_CHARS] === "\n" ? 1 : 0);
    pieces.push(text.slice(start, end).split(LINE_END).join("\n"));
  }
  return pieces.join("");
}

export function countBreaks(text: string, from = 0, to = text.length): number {
  let count = 0;
  for (let index = from; index < to; index++) if (text.charCodeAt(index) === 0x0a) count++;
  return count;
}

export function countLines(text: string): number {
  return countBreaks(text) + (text === "" || text.endsWith("\n") ? 0 : 1);
}

/** Where the line that holds `index` starts, or the line that is `back` lines above it. */
export function lineStart(text: string, index: number, back = 0): number {
  let end = index;
  for (let step = 0; step <= back; step++) {
    if (end <= 0) return 0;
    end = text.lastIndexOf("\n", end - 1);
  }
  return end + 1;
}

/** Where the line that is `count` lines below `index` starts, or the end of the text. */
export function skipLines(text: string, index: number, count: number): number {
  let start = index;
  for (let step = 0; step < count && start < text.length; step++) start = text.indexOf("\n", start) + 1 || text.length;
  return start;
}

/** The line that starts at `start`, without its end. */
export function lineAt(text: string, start: number): string {
  const end = text.indexOf("\n", start);
  return text.slice(start, end === -1 ? undefined : end);
}

/** A line as a model sees it. A long line is cut to the part that starts at column `from`. */
export function numberedLine(number: number, line: string, from = 0): string {
  let end = from + MAX_LINE_CHARS;
  if ((line.codePointAt(end - 1) ?? 0) > 0xffff) end--;
  const head = from > 0 ? `[${from} characters cut]…` : "";
  const tail = end < line.length ? `…[${line.length - end} characters cut]` : "";
  return `${number}\t${head}${line.slice(from, end).toWellFormed()}${tail}`;
}

/** Names the lines that hold `indexes`, which are in ascending order: "line 3", "lines 3, 9", or the first ten. */
export function nameLines(text: string, indexes: readonly number[]): string {
  const shown = indexes.slice(0, 10);
  const numbers = new Set<number>();
  let line = 1;
  for (const [position, index] of shown.entries()) {
    line += countBreaks(text, shown[position - 1], index);
    numbers.add(line);
  }
  const more = indexes.length > shown.length ? " and further on" : "";
  return `${numbers.size === 1 ? "line" : "lines"} ${[...numbers].join(", ")}${more}`;
}
