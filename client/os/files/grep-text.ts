// Searches text that is in memory: files that were decoded as `read` decodes them.

import type { GrepArgs } from "../../../protocol/builtin/files.js";
import { countLines } from "./lines.js";
import { invalid } from "./refusals.js";
import { ripgrep, type Search } from "./ripgrep.js";

/** The columns shown of a matching line: enough to recognise the match. `read` shows more. */
export const MAX_COLUMNS = 500;
/** How much of a long line is shown before a match that its first columns would leave out. */
const COLUMNS_BEFORE = 200;
/** How ripgrep marks a line that it has cut. */
export const CUT_END = " [... omitted end of long line]";

/** A line of the result: a path, then a count, `12:a match` or `13-its context`. */
export interface Hit {
  path: string;
  rest: string;
}

export const isContext = ({ rest }: Hit): boolean => /^\d+-/.test(rest);

/** A file's text, with `\n` line ends. */
export interface Text {
  path: string;
  text: string;
}

/** A matching line's index in its text, and the offset in UTF-8 bytes of the line's first match. */
type Matches = Map<number, number>;

/** The flags that say what matches. */
export function patternFlags({ pattern, literal, ignore_case }: GrepArgs): string[] {
  if (/[\0\r\n]/.test(pattern)) throw invalid("pattern cannot hold a line break or a NUL: it is matched line by line.");
  // An accented letter is one character or two, depending on who wrote it. In a set or under a count, that differs.
  const keepsMeaning = literal || !/\[|[^ -~][*+?{]|\\[^ -~]/.test(pattern);
  const forms = keepsMeaning ? [pattern, pattern.normalize("NFC"), pattern.normalize("NFD")] : [pattern];
  return [
    ...(literal ? ["--fixed-strings"] : []),
    ...(ignore_case ? ["--ignore-case"] : []),
    ...[...new Set(forms)].map((form) => `--regexp=${form}`),
  ];
}

/**
 * The hits in `texts`, in their order, up to `maxMatches`. One run of ripgrep searches them all, joined end to end, and
 * gives only where each match is.
 */
export async function searchTexts(
  texts: Text[],
  args: GrepArgs,
  maxMatches: number,
  { program, folder, signal }: Pick<Search, "program" | "folder" | "signal">,
): Promise<Hit[]> {
  const { output_mode = "content", context = 0 } = args;
  const found = texts.map((each) => ({
    ...each,
    lines: countLines(each.text),
    count: 0,
    matches: new Map() as Matches,
  }));
  const input = texts.map(({ text }) => (text === "" || text.endsWith("\n") ? text : `${text}\n`)).join("");
  const shape = ["--text", "--encoding=none", "--no-filename", "--line-number", "--column", "--max-columns=1"];
  let [index, linesBefore, total] = [0, 0, 0];
  const add = (line: number, column: number): boolean => {
    let file = found[index];
    for (; file && line > linesBefore + file.lines; file = found[++index]) linesBefore += file.lines;
    if (!file) return false;
    if (output_mode === "content") file.matches.set(line - linesBefore - 1, column - 1);
    if (++file.count === 1 || output_mode === "content") total++;
    return total < maxMatches || output_mode === "count";
  };
  await ripgrep({ program, folder, signal, input, flags: [...shape, ...patternFlags(args)] }, (output) => {
    const end = output.lastIndexOf("\n") + 1;
    const places = [...output.toString("latin1", 0, end).matchAll(/^(\d+):(?:(\d+):)?/gm)];
    return places.every(([, line, column = 1]) => add(Number(line), Number(column))) && output.subarray(end);
  });
  return found.flatMap(({ path, text, count, matches }) => {
    if (count === 0) return [];
    const rests = output_mode === "content" ? withContext(text, matches, context) : [String(count)];
    return rests.map((rest) => ({ path, rest }));
  });
}

function withContext(text: string, matches: Matches, context: number): string[] {
  const lines = text.replace(/\n$/, "").split("\n", ([...matches.keys()].at(-1) ?? 0) + context + 1);
  const rows: string[] = [];
  let next = 0;
  for (const match of matches.keys()) {
    for (next = Math.max(next, match - context); next <= match + context && next < lines.length; next++) {
      rows.push(`${next + 1}${matches.has(next) ? ":" : "-"}${excerpt(lines[next] ?? "", matches.get(next))}`);
    }
  }
  return rows;
}

/** A line, cut to the columns around its first match. */
function excerpt(line: string, matchByte = 0): string {
  if (line.length <= MAX_COLUMNS) return line.toWellFormed();
  const column = Buffer.from(line).toString("utf8", 0, matchByte).length;
  const splitsPair = (at: number) => Number((line.codePointAt(at - 1) ?? 0) > 0xffff);
  let start = column < MAX_COLUMNS - COLUMNS_BEFORE ? 0 : column - COLUMNS_BEFORE;
  start -= splitsPair(start);
  const end = start + MAX_COLUMNS + splitsPair(start + MAX_COLUMNS);
  const head = start > 0 ? `[... omitted ${start} characters] ` : "";
  return `${head}${line.slice(start, end).toWellFormed()}${end < line.length ? CUT_END : ""}`;
}
