import type { Tool } from "../../protocol/tool.js";
import { checkJsonSchema } from "./json-schema.js";
import type { InputResult } from "./result.js";
import { checkStandard } from "./standard-schema.js";

export type { InputResult };

/**
 * Checks arguments where a tool runs, against the application's own schema. A zod schema also converts them.
 * It never throws or rejects, and returns a promise only for an asynchronous schema or a zod/mini transform.
 */
export function checkInput(
  tool: Pick<Tool, "input" | "inputSchema">,
  args: unknown,
): InputResult | Promise<InputResult> {
  return tool.input ? checkStandard(tool.input, args) : checkJsonSchema(tool.inputSchema, args);
}
