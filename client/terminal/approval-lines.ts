import { visibleLine, visibleLines } from "../../base/visible-text.js";
import type { ApprovalRequest } from "../../protocol/approval.js";
import { isBytes, isRecord } from "../../protocol/value.js";
import type { Line } from "./dialog.js";
import type { Style } from "./output.js";

const DIFF_START = /^(--- .*\n\+\+\+ |@@ )/;
const DIFF_STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "cyan" };

/** The lines that show an approval request: its summary, its reason, and its preview or arguments. */
export function requestLines({ summary, reason, preview, args }: ApprovalRequest): Line[] {
  const lines: Line[] = [{ text: visibleLine(summary), style: "bold" }];
  if (reason) lines.push({ text: visibleLine(reason), style: "yellow" });
  return [...lines, { text: "" }, ...(preview ? previewLines(preview, args) : argumentLines(args))];
}

function previewLines(preview: string, args: unknown): Line[] {
  // A shell command that looks like a diff must not be coloured as a diff.
  const isDiff = DIFF_START.test(preview) && !(isRecord(args) && "command" in args);
  return visibleLines(preview.replace(/\n$/, "")).map((text) => ({
    text,
    style: isDiff ? DIFF_STYLES[text.charAt(0)] : undefined,
    exact: true,
  }));
}

/** Shows arguments as JSON, so that no value can pass for another argument. */
export function argumentLines(args: unknown): Line[] {
  return visibleLines(argumentJson(args)).map((text) => ({ text, exact: true }));
}

export const argumentJson = (args: unknown): string =>
  JSON.stringify(args ?? {}, (_key, value) => (isBytes(value) ? `(${value.length} bytes)` : value), 2);
