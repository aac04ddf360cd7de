import { readFileSync } from "node:fs";

export const readDoc = (name: string) => readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), "utf8");

export const page = readDoc("reference/protocol");

/** The cells of each table row between a heading and the next. */
export function rowsUnder(heading: string, text = page): string[][] {
  const section = text.split(/^#{2,} /m).find((each) => each.startsWith(`${heading}\n`)) ?? "";
  const rows = section.replace(/^\|.*\n\|---.*$/gm, "").match(/^\| .*/gm) ?? [];
  return rows.map((row) =>
    row
      .split("|")
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
}

/** What a cell has in backticks. */
export const namesIn = (cell: string) => [...cell.matchAll(/`([^`]+)`/g)].map(([, name]) => name);

/** Each example of the page: the heading above it, and its lines. */
export const examples = [...page.matchAll(/```text\n(.*?)\n```/gs)].map(({ 1: body, index }) => ({
  heading: page
    .slice(0, index)
    .match(/(?<=^#{2,} ).*/gm)
    ?.at(-1),
  lines: body.split("\n"),
}));

export const CLOSE_ROWS = rowsUnder("Close codes").map(([code, name, kind]) => ({
  code: Number(code),
  name: namesIn(name)[0],
  kind,
}));
