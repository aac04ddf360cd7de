import { type Block, type Content, isContent } from "../protocol/content.js";
import { describeThrown } from "../protocol/errors.js";
import type { ToolResult } from "../protocol/frames.js";
import { MAX_ID_LENGTH, MAX_TIMER_MS, type WireLimits } from "../protocol/limits.js";
import { RAN_BY_REPORTED_CODE, type Ran, type ReportedCode } from "../protocol/outcome.js";
import { isToolError } from "../protocol/tool-error.js";
import { toValue, ValueError } from "./values.js";

/** A longer error message is cut. Data belongs in `output`. */
const MAX_MESSAGE_CHARS = 100_000;

const smallerForms = new WeakMap<Content, (maxBytes: number) => Content>();

/** Lets a result whose text can be shortened fit the connection's limits, which its handler does not know. */
export function withSmallerForm(result: Content, within: (maxBytes: number) => Content): Content {
  smallerForms.set(result, within);
  return result;
}

/** A failure as the executor reports it. `ran` is needed only where the code does not imply it. */
export function failedResult(code: ReportedCode, message: string, ran?: Ran): ToolResult {
  return { isError: true, error: { code, message: message.slice(0, MAX_MESSAGE_CHARS), ran } };
}

export function deniedResult(category: string, message: string): ToolResult {
  return { isError: true, error: { ...failedResult("denied", message).error, category } };
}

/** The result of a handler that returned. A value that cannot be sent makes only this call fail. */
export function returnedResult(returned: unknown, limits: WireLimits): ToolResult {
  try {
    if (returned === undefined) return {};
    if (!isContent(returned)) return { output: toValue(returned, limits) };
    // The other half of the limit is for `output`.
    const { blocks } = smallerForms.get(returned)?.(limits.maxValueBytes / 2) ?? returned;
    const content = toValue(blocks, limits) as unknown as Block[];
    return returned.output === undefined ? { content } : { content, output: toValue(returned.output, limits) };
  } catch (error) {
    return unsendableResult(error);
  }
}

export function unsendableResult(error: unknown): ToolResult {
  const tooLarge = error instanceof ValueError && error.tooLarge;
  const message = `The tool ran, but its result cannot be delivered: ${describeThrown(error)}.`;
  return failedResult(tooLarge ? "too_large" : "invalid_result", tooLarge ? `${message} Ask for less.` : message);
}

/** The result of a handler that threw, whatever it threw. */
export function thrownResult(thrown: unknown, limits: WireLimits): ToolResult {
  const plain = failedResult("tool_error", describeThrown(thrown));
  try {
    if (!isToolError(thrown)) return plain;
    const { code, ran, category, retryable, retryAfterMs, output } = thrown.details;
    const soFar = returnedResult(output, limits);
    const error = {
      ...plain.error,
      ...(code && Object.hasOwn(RAN_BY_REPORTED_CODE, code) && { code }),
      ...((ran === "no" || ran === "yes") && { ran }),
      ...(typeof category === "string" && category !== "" && { category: category.slice(0, MAX_ID_LENGTH) }),
      ...(typeof retryable === "boolean" && { retryable }),
      ...(typeof retryAfterMs === "number" &&
        retryAfterMs >= 0 && { retryAfterMs: Math.min(retryAfterMs, MAX_TIMER_MS) }),
    };
    return { ...(soFar.isError ? {} : soFar), isError: true, error };
  } catch {
    return plain;
  }
}
