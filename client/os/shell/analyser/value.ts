// A value is a string with placeholders for what is not known before the command runs. A placeholder begins with NUL,
// which no command can hold.

/** Any text. */
export const UNKNOWN = "\0?";
/** A file's name that a program such as `find` printed. The folder that the program searched is checked separately. */
export const NAME = "\0n";
/** An integer. */
export const NUMBER = "\0#";
/**
 * A prefix, standing for no text, which says that the rest is only an example of the value, such as one match of a
 * glob.
 */
export const EXAMPLE = "\0~";

export const isKnown = (value: string): boolean => !value.includes("\0");

export const isNumber = (value: string): boolean => /^-?\d+$/.test(value.replaceAll(NUMBER, "0"));

export const isVariableName = (value: string): boolean => /^[A-Za-z_]\w*$/.test(value);

/** One text that the value might turn out to be. `UNKNOWN` is left in place. */
export function example(value: string): string {
  return value.replaceAll(EXAMPLE, "").replaceAll(NUMBER, "0").replaceAll(NAME, "…");
}

/** Whether the value is not known, and might turn out to be a flag. */
export function couldBeFlag(value: string): boolean {
  const rest = value.replaceAll(EXAMPLE, "");
  return !isKnown(value) && (rest.startsWith("-") || rest.startsWith(UNKNOWN) || rest.startsWith(NAME));
}

/** A value that covers both `a` and `b`. */
export function either(a: string, b: string): string {
  if (a === b) return a;
  return isNumber(a) && isNumber(b) ? NUMBER : UNKNOWN;
}
