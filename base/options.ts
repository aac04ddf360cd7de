// The one checker of a programmer's options. Every error names the option, and an option that is not set passes.
import { MAX_ID_LENGTH, MAX_TIMER_MS } from "../protocol/limits.js";
import { TRUST_MODES } from "../protocol/trust.js";
import { nearest } from "./nearest.js";

/** Throws if `value` is wrong for the option that has this name. */
export type OptionCheck = (option: string, value: unknown) => void;

/** A check for every option of `Options`, so that none can be added to the type and left unchecked. */
export type OptionChecks<Options> = { readonly [Key in keyof Options]-?: OptionCheck };

/**
 * Refuses an option that is misspelt or fails its check.
 * @param prefix goes before an option's key in a message
 * @example
 * checkOptions("replay", options, { ordered: checkFlag, rerun: checkNames });
 */
export function checkOptions<Options extends object>(
  owner: string,
  options: Options,
  checks: NoInfer<OptionChecks<Options>>,
  prefix = `${owner}: `,
): void {
  checkKeys(owner, options, Object.keys(checks));
  for (const key in checks) checks[key](prefix + key, options[key]);
}

/**
 * Reads an option that is off (unset or `false`), on with its defaults (`true`), or an object that replaces some
 * defaults.
 * @example
 * readGroup("spool", options.spool, { ttlMs: 3_600_000 }, { ttlMs: checkDuration });
 */
export function readGroup<Group extends object>(
  option: string,
  given: boolean | NoInfer<Partial<Group>> | undefined,
  defaults: Group,
  checks: NoInfer<OptionChecks<Partial<Group>>>,
): Group | undefined {
  if (given === undefined || given === false) return undefined;
  if (given === true) return defaults;
  checkOptions(option, given, checks, `${option}.`);
  return { ...defaults, ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)) };
}

/** Refuses an option that `owner` does not have, since a misspelt option would silently do nothing. */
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

/**
 * Makes a check from a test. Its error reads "<option> must be <expected>."
 * @example
 * const checkFolder = mustBe("the path of a folder", isText);
 */
export function mustBe(expected: string, fits: (value: unknown) => boolean): OptionCheck {
  return (option, value) => {
    if (value !== undefined && !fits(value)) throw new TypeError(`${option} must be ${expected}.`);
  };
}

/** Whether the value is a string that is not empty. */
export const isText = (value: unknown): value is string => typeof value === "string" && value !== "";

export const isStringList = (value: unknown): value is string[] =>
  Array.isArray(value) && value.every((item) => typeof item === "string");

/** Refuses anything but a boolean, since the text "false" would count as true. */
export const checkFlag = mustBe("true or false", (value) => typeof value === "boolean");
export const checkString = mustBe("a string", (value) => typeof value === "string");
export const checkFunction = mustBe("a function", (value) => typeof value === "function");
export const checkList = mustBe("a list", Array.isArray);
export const checkNames = mustBe("a list of names", isStringList);

export function checkSignal(signal: AbortSignal | undefined): void {
  if (signal !== undefined && typeof signal?.addEventListener !== "function") {
    throw new TypeError("signal must be an AbortSignal.");
  }
}

export function checkChoice(option: string, value: unknown, choices: readonly unknown[]): void {
  if (value === undefined || choices.includes(value)) return;
  const expected = choices.length > 2 ? `one of ${choices.join(", ")}` : choices.join(" or ");
  throw new TypeError(`${option} must be ${expected}, not ${quoted(value)}.`);
}

export const checkTrust: OptionCheck = (option, mode) => checkChoice(option, mode, TRUST_MODES);

export function checkRange(option: string, value: unknown, min: number, max = Number.MAX_SAFE_INTEGER): void {
  if (value === undefined || (typeof value === "number" && value >= min && value <= max)) return;
  const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
  throw new RangeError(`${option} must be a number ${range}, not ${quoted(value)}.`);
}

/** Refuses a number of milliseconds that `setTimeout` cannot wait. */
export function checkDuration(option: string, value: unknown, min = 1): void {
  checkRange(option, value, min, MAX_TIMER_MS);
}

/** Refuses a lower bound, such as `minDelayMs`, that is over the option named `ceiling`. */
export function checkAtMost(option: string, value: number | undefined, ceiling: string, max: number): void {
  if (value === undefined || value <= max) return;
  throw new RangeError(`${option} is ${value}, which is over ${ceiling} (${max}).`);
}

export const oneOf =
  (choices: readonly unknown[]): OptionCheck =>
  (option, value) =>
    checkChoice(option, value, choices);

export const numberFrom =
  (min: number, max?: number): OptionCheck =>
  (option, value) =>
    checkRange(option, value, min, max);

/** A check for a whole number of at least `min`. */
export function countFrom(min: number): OptionCheck {
  return (option, value) => {
    checkRange(option, value, min);
    if (value === undefined || Number.isInteger(value)) return;
    throw new RangeError(`${option} must be a whole number, not ${value}.`);
  };
}

/** A check for a whole number from 1 to `max`. */
export function countUpTo(max: number): OptionCheck {
  const fits = (value: unknown) => typeof value === "number" && Number.isInteger(value) && value >= 1 && value <= max;
  return mustBe(`a whole number from 1 to ${max}`, fits);
}

export function isId(value: unknown): value is string {
  return isText(value) && value.length <= MAX_ID_LENGTH;
}

/** Unlike the other checks, this refuses a value that is not set. */
export function checkId(what: string, value: unknown): void {
  if (!isId(value)) throw new TypeError(`${what} must be a string of 1 to ${MAX_ID_LENGTH} characters.`);
}

const quoted = (value: unknown): string => (typeof value === "string" ? JSON.stringify(value) : String(value));
