// What is done with arguments that have failed their schema: they are coerced, or the failure is put into words.
import type { Value } from "../../protocol/value.js";
import { Decoder } from "../schema/decode.js";
import type { Evaluation } from "../schema/evaluate.js";
import type { Rule } from "../schema/rule.js";

export { explain } from "../schema/explain.js";
export { wordedLines } from "./zod-issues.js";

/** The arguments as they were meant. They need not be valid. */
export const coerce = (rule: Rule, args: Value, run: Evaluation): Value => new Decoder(run, true).decode(rule, args);
