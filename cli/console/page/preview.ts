import type { Line } from "../../../client/terminal/dialog.js";
import { element, fill } from "./element.js";

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;

/** The whole preview of an approval: a diff in colour with its line numbers, or a command or arguments as they are. */
export function preview(lines: Line[]): HTMLElement {
  if (!lines.some(({ style }) => style)) return element("pre", "preview", lines.map(({ text }) => text).join("\n"));
  let next: { old: number; fresh: number } | undefined;
  const rows = lines.map(({ text, style }, index) => {
    const hunk = HUNK.exec(text);
    if (hunk) next = { old: Number(hunk[1]), fresh: Number(hunk[2]) };
    const isFileName = index < 2 && lines[0]?.text.startsWith("--- ");
    if (isFileName || style === "cyan") return element("div", isFileName ? "file" : "hunk", element("span", "", text));
    // A line such as `⟨5 blank lines⟩` stands for several, so line numbers stop until the next hunk.
    if (text.startsWith("⟨")) next = undefined;
    const numbered = text.startsWith("\\") ? undefined : next;
    const row = element("div", "", element(style === "green" ? "ins" : style === "red" ? "del" : "span", "", text));
    if (numbered && style !== "green") row.dataset.old = String(numbered.old++);
    if (numbered && style !== "red") row.dataset.fresh = String(numbered.fresh++);
    return row;
  });
  const diff = element("div", "preview diff");
  const widest = rows.reduce(
    (most, { dataset }) => Math.max(most, dataset.old?.length ?? 0, dataset.fresh?.length ?? 0),
    1,
  );
  diff.style.setProperty("--digits", String(widest));
  fill(diff, rows);
  return diff;
}
