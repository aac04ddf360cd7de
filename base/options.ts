import { MAX_ID_LENGTH, MAX_TIMER_MS } from "../protocol/limits.js";
import type { TrustMode } from "../protocol/trust.js";
import { TRUST_MODES } from "../protocol/trust.js";
import { nearest } from "./nearest.js";

/** Refuses an option that `owner` does not have, since a misspelt one would silently do nothing. */
export function checkKeys(owner: string, options: object, known: readonly string[]): void {
  if (typeof options !== "object" || options === null) throw new TypeError(`${owner} takes an object of options.`);
  for (const key in options) {
    if (!known.includes(key)) throw unknownName(owner, "option", key, known);
  }
}

/** The error for a name that is probably misspelt. */
export function unknownName(owner: string, kind: string, name: string, known: readonly string[]): TypeError {
  const [near] = nearest(name, known);
  const hint = near ? `Did you mean "${near}"?` : `Its ${kind}s are ${known.join(", ")}.`;
  return new TypeError(`${owner} has no ${kind} "${name}". ${hint}`);
}

/** Refuses all but a boolean, since the text "false" would count as true. Here and below, unset passes. */
export function checkFlag(option: string, value: unknown): void {
  if (value !== undefined && typeof value !== "boolean") throw new TypeError(`${option} must be true or false.`);
}

export function checkFunction(option: string, value: unknown): void {
  if (value !== undefined && typeof value !== "function") throw new TypeError(`${option} must be a function.`);
}

export function checkList(option: string, value: unknown): void {
  if (value !== undefined && !Array.isArray(value)) throw new TypeError(`${option} must be a list.`);
}

export function checkSignal(signal: AbortSignal | undefined): void {
  if (signal !== undefined && typeof signal?.addEventListener !== "function") {
    throw new TypeError("signal must be an AbortSignal.");
  }
}

/** Refuses a number outside `min` to `max`. An option that is not set passes. */
export function checkRange(
  option: string,
  value: number | undefined,
  min: number,
  max = Number.MAX_SAFE_INTEGER,
): void {
  if (value === undefined || (typeof value === "number" && value >= min && value <= max)) return;
  const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
  const given = typeof value === "string" ? JSON.stringify(value) : String(value);
  throw new RangeError(`${option} must be a number ${range}, not ${given}.`);
}

/** Refuses milliseconds that a timer cannot keep. */
export function checkDuration(option: string, value: number | undefined, min = 1): void {
  checkRange(option, value, min, MAX_TIMER_MS);
}

export function isId(value: unknown): value is string {
  return typeof value === "string" && value.length > 0 && value.length <= MAX_ID_LENGTH;
}

export function checkId(what: string, value: unknown): void {
  if (!isId(value)) throw new TypeError(`${what} must be a string of 1 to ${MAX_ID_LENGTH} characters.`);
}

export function checkTrust(option: string, mode: TrustMode | undefined): void {
  if (mode === undefined || TRUST_MODES.includes(mode)) return;
  throw new TypeError(`${option} must be one of ${TRUST_MODES.join(", ")}, not ${JSON.stringify(mode)}.`);
}
