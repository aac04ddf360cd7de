import type { Tool } from "../../protocol/tool.js";
import { checkJsonSchema, coerced } from "./json-schema.js";
import { checkFailed, type InputResult } from "./result.js";
import { checkStandard } from "./standard-schema.js";
import { fromJsonForm } from "./zod-json.js";

export type { InputResult };

/**
 * Checks arguments where a tool runs, against the application's own schema. A zod schema also converts them.
 * It never throws or rejects, and returns a promise only for an asynchronous schema or a zod/mini transform.
 */
export function checkInput(
  { input, inputSchema, coerceArgs }: Pick<Tool, "input" | "inputSchema" | "coerceArgs">,
  given: unknown,
): InputResult | Promise<InputResult> {
  try {
    const args = coerceArgs ? coerced(inputSchema, given) : given;
    return input ? checkStandard(input, fromJsonForm(input, args)) : checkJsonSchema(inputSchema, args);
  } catch (error) {
    return checkFailed(error);
  }
}
