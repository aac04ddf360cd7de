import { describeThrown } from "../../protocol/errors.js";
import { placeOf, report } from "../schema/wording.js";

/** The arguments for the handler, or the problems, one a line. */
export type InputResult = { ok: true; args: unknown } | { ok: false; message: string };

export type Eventually<T> = T | Promise<T>;

/** Goes on at once with a value, and later with a promise's. */
export const andThen = <T, U>(value: Eventually<T>, next: (value: T) => Eventually<U>): Eventually<U> =>
  value instanceof Promise ? value.then(next) : next(value);

export const refuse = (lines: string[]): InputResult => ({ ok: false, message: report(lines) });

/** Arguments whose check threw are refused. */
export const checkFailed = (error: unknown): InputResult =>
  refuse([`${placeOf([])}: the check failed: ${describeThrown(error)}`]);
