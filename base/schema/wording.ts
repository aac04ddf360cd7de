import { isBytes, isRecord } from "../../protocol/value.js";

/** Keys from the root of the arguments to a part of them. */
export type Path = readonly PropertyKey[];

export const MAX_PROBLEMS = 10;
const MAX_LINE_LENGTH = 800;
const MAX_LIST_LENGTH = 400;
const MAX_TEXT_SHOWN = 60;

/** Joins problems into one message, bounded in their number and in the length of each. */
export function report(lines: readonly string[]): string {
  const shown = lines.slice(0, MAX_PROBLEMS).map((line) => cut(line, MAX_LINE_LENGTH));
  return (lines.length > MAX_PROBLEMS ? [...shown, "There are more problems."] : shown).join("\n");
}

/** A path as a model would write it: `edits[0].old`. */
export function placeOf(path: Path): string {
  const steps = path.map((key) =>
    typeof key === "string" && /^[\w$-]{1,60}$/.test(key) ? `.${key}` : `[${show(key)}]`,
  );
  if (steps.length > 12) steps.splice(4, steps.length - 10, "…");
  return steps.join("").replace(/^\./, "") || "arguments";
}

/** A short description of a value, whatever its size. */
export function show(value: unknown): string {
  if (typeof value === "string") {
    const text = JSON.stringify(cut(value, MAX_TEXT_SHOWN));
    return value.length > MAX_TEXT_SHOWN ? `${text} (length ${value.length})` : text;
  }
  if (isBytes(value)) return `bytes of length ${value.length}`;
  if (Array.isArray(value)) return `an array of length ${value.length}`;
  return isRecord(value) ? "an object" : String(value);
}

/** As many of the values as fit, and the number of the rest. */
export function listOf(values: readonly unknown[]): string {
  let text = "";
  for (const [i, value] of values.entries()) {
    if (text.length > MAX_LIST_LENGTH) return `${text} and ${values.length - i} more`;
    text += (i > 0 ? ", " : "") + (typeof value === "object" ? cut(JSON.stringify(value), 100) : show(value));
  }
  return text;
}

/** The start of a text, never ending in half a character. */
export function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…` : text;
}
