import type { Tool } from "../../protocol/tool.js";
import { checkJsonSchema, coerced } from "./json-schema.js";
import { andThen, checkFailed, type InputResult } from "./result.js";
import { checkStandard } from "./standard-schema.js";
import { fromJsonForm } from "./zod-json.js";

export type { InputResult };

/**
 * Checks arguments where a tool runs, against the application's own schema. A zod schema also converts them.
 * It never throws or rejects. It returns a promise only for an asynchronous schema, a zod/mini transform, or the first
 * arguments in a browser that fail their schema.
 */
export function checkInput(
  { input, inputSchema, coerceArgs }: Pick<Tool, "input" | "inputSchema" | "coerceArgs">,
  given: unknown,
): InputResult | Promise<InputResult> {
  const check = (args: unknown) =>
    input ? checkStandard(input, fromJsonForm(input, args)) : checkJsonSchema(inputSchema, args);
  try {
    const result = coerceArgs ? andThen(coerced(inputSchema, given), check) : check(given);
    return result instanceof Promise ? result.catch(checkFailed) : result;
  } catch (error) {
    return checkFailed(error);
  }
}
