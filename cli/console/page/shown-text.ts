import { plainSpaces, visibleLine, visibleLines } from "../../../base/visible-text.js";
import { argumentLines } from "../../../client/terminal/approval-lines.js";
import { describeThrown } from "../../../protocol/errors.js";

/** The most characters shown of each call's arguments, streamed output and result. */
export const MAX_SHOWN_CHARS = 20_000;

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's colour codes
const COLOURS = /\u001b\[[\d;]*m/g;

/** Copies a slice, which would otherwise keep the whole of its large source string in memory. */
export const detached = (slice: string): string => structuredClone(slice);

/** The start and the end of a long text. */
export function clipped(text: string, maxChars = MAX_SHOWN_CHARS): string {
  if (text.length <= maxChars) return text;
  const note = `\n[${(text.length - maxChars).toLocaleString("en")} characters are not shown]\n`;
  return detached(text.slice(0, maxChars / 2) + note + text.slice(-maxChars / 2));
}

export const prose = (text: string): string => visibleLines(plainSpaces(text)).join("\n");

export const proseLine = (text: string, maxChars?: number): string => visibleLine(plainSpaces(text), maxChars);

export const problemText = (error: unknown): string => visibleLine(describeThrown(error), 500);

/**
 * A call's output, made safe to show. Unlike a preview it is not being approved, so it keeps its tabs and loses its
 * colour codes.
 */
export const outputText = (text: string): string =>
  prose(text.replace(COLOURS, "").replace(/\r\n?/g, "\n")).replaceAll("⇥ ", "\t");

export function jsonText(value: unknown): string {
  const lines = argumentLines(value).map(({ text }) => text);
  return clipped(lines.join("\n"));
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}

/** The time of day, with the date unless it is today's. */
export function clockTime(epochMs: number): string {
  const date = new Date(epochMs);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, { timeStyle: "short", dateStyle: isToday ? undefined : "medium" });
}

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
