import { toValue, ValueError } from "../../base/values.js";
import { describeThrown } from "../../protocol/errors.js";
import { overLimit, type WireLimits } from "../../protocol/limits.js";
import type { Value } from "../../protocol/value.js";

export interface ArgumentProblem {
  code: "invalid_arguments" | "too_large";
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

function parse(text: string, limits: WireLimits): unknown {
  if (text.length > 2 * limits.maxValueBytes)
    throw new ValueError(true, overLimit("its size", "maxValueBytes", limits));
  const trimmed = text.trim();
  return trimmed === "" ? {} : JSON.parse(trimmed);
}
