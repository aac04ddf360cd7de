import type { Value } from "../../protocol/value.js";
import { BOOLEAN, NULL, NUMBER } from "./rule.js";

const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/;
/** Longer text is no number, flag or choice that a model would write. */
const MAX_LENGTH = 200;

/** Whether a value is null, or the text that a model writes for it. */
export const meansNull = (value: Value): boolean => value === null || value === "null" || value === "None";

/**
 * The value that `text` spells, if it has one of these kinds or is one of these choices in another case. Otherwise
 * `text` itself.
 */
export function coerceText(text: string, kinds: number, choices: readonly unknown[]): Value {
  if (text.length > MAX_LENGTH) return text;
  const word = text.trim().toLowerCase();
  if (kinds & BOOLEAN && (word === "true" || word === "false")) return word === "true";
  if (kinds & NULL && meansNull(text)) return null;
  // Past the safe integers, the number would not be the one that was written.
  if (kinds & NUMBER && DECIMAL.test(word) && Math.abs(Number(word)) <= Number.MAX_SAFE_INTEGER)
    return Number(word) || 0;
  const alike = choices.filter(
    (choice) => typeof choice === "string" && choice.length === word.length && choice.toLowerCase() === word,
  );
  return alike.length === 1 ? (alike[0] as string) : text;
}

/** A flag or a whole number as text. A fraction stays as it is, since 1.10 would become "1.1". */
export const scalarAsText = (value: Value): Value =>
  typeof value === "boolean" || Number.isSafeInteger(value) ? String(value) : value;
