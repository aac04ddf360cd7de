import { checkJsonCounts } from "../../base/codec/json-text.js";
import { toValue, ValueError } from "../../base/values.js";
import { describeThrown } from "../../protocol/errors.js";
import { overLimit, type WireLimits } from "../../protocol/limits.js";
import { isRecord, type Value } from "../../protocol/value.js";

export interface ArgumentProblem {
  code: "invalid_arguments" | "too_large" | "invalid_call";
  message: string;
}

/** A private copy of a call's arguments, from an object or from the model's JSON text. */
export function readArguments(given: unknown, limits: WireLimits): { args: Value; problem?: ArgumentProblem } {
  try {
    return { args: toValue((typeof given === "string" ? parse(given, limits) : given) ?? {}, limits) };
  } catch (error) {
    const cause = describeThrown(error);
    if (!(error instanceof ValueError)) {
      const message = `The arguments are not valid JSON, and may have been cut off: ${cause}. Send the whole call again.`;
      return { args: {}, problem: { code: "invalid_arguments", message } };
    }
    const code = error.tooLarge ? "too_large" : "invalid_arguments";
    return { args: {}, problem: { code, message: `The arguments cannot be sent: ${cause}.` } };
  }
}

/** The names that providers and SDKs give to a call's arguments, and near misses of ours. */
const ARGUMENTS_KEY = /input|arg|param|payload|function/i;
const METADATA_KEY = /meta|provider|context|caller/i;

/** For a call without `args`: the problem, if its arguments seem to be under another key. It would run with `{}`. */
export function misplacedArguments(toolCall: object): ArgumentProblem | undefined {
  const [key] =
    Object.entries(toolCall).find(([key, value]) => {
      if (key === "id" || key === "name" || value === undefined || value === null) return false;
      return ARGUMENTS_KEY.test(key) || (isRecord(value) && Object.keys(value).length > 0 && !METADATA_KEY.test(key));
    }) ?? [];
  if (key === undefined) return undefined;
  const message = `A call is { id, name, args }. This one has no args, but has ${JSON.stringify(key.slice(0, 100))}: pass the tool's arguments as args, or args: {} if it has none.`;
  return { code: "invalid_call", message };
}

function parse(text: string, limits: WireLimits): unknown {
  if (text.length > 2 * limits.maxValueBytes)
    throw new ValueError(true, overLimit("its size", "maxValueBytes", limits));
  checkJsonCounts(text, limits);
  const trimmed = text.trim();
  return trimmed === "" ? {} : JSON.parse(trimmed);
}
