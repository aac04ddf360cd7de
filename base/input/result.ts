import { describeThrown } from "../../protocol/errors.js";
import { placeOf, report } from "../schema/wording.js";

/** The arguments for the handler, or the problems, one a line. */
export type InputResult = { ok: true; args: unknown } | { ok: false; message: string };

export const refuse = (lines: string[]): InputResult => ({ ok: false, message: report(lines) });

/** Arguments whose check threw are refused. */
export const checkFailed = (error: unknown): InputResult =>
  refuse([`${placeOf([])}: the check failed: ${describeThrown(error)}`]);
