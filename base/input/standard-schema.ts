import { type $ZodType, clone, type ParsePayload } from "zod/v4/core";
import type { StandardResult, StandardSchema } from "../../protocol/tool.js";
import { lacksWords, linesOf } from "./issues.js";
import { loadMisfits } from "./load-misfits.js";
import { andThen, type Eventually, type InputResult, refuse } from "./result.js";

/** Throws or rejects with whatever the check does. */
export function checkStandard(schema: StandardSchema, args: unknown): Eventually<InputResult> {
  const result = "_zod" in schema ? runZod(schema as unknown as $ZodType, args) : schema["~standard"].validate(args);
  if (!("then" in result)) return resultOf(result, args);
  return Promise.resolve(result).then((settled) => resultOf(settled, args));
}

/**
 * Runs a zod schema once, synchronously where it can. zod's own `validate` first tries a synchronous run and drops any
 * promise that it meets, so an asynchronous refinement would run twice, and its rejection would end the process.
 */
function runZod(schema: $ZodType, args: unknown): Eventually<StandardResult<unknown>> {
  const finish = (payload: ParsePayload): Eventually<StandardResult<unknown>> => {
    if (payload.issues.length === 0) return { value: payload.value };
    // Only a parse gives issues their messages, so a copy of the schema is made to return this result. Importing zod's
    // `safeParse` for that would put its error classes into every browser bundle.
    const finished = clone(schema);
    finished._zod.run = () => payload;
    return finished["~standard"].validate(args);
  };
  return andThen(schema._zod.run({ value: args, issues: [] }, { async: true }), finish);
}

function resultOf(result: StandardResult<unknown>, args: unknown): Eventually<InputResult> {
  if (!result.issues) return { ok: true, args: result.value };
  const { issues } = result;
  const loading = issues.some(lacksWords) ? loadMisfits() : undefined;
  return andThen(loading, (misfits) => refuse(misfits?.wordedLines(issues, args) ?? linesOf(issues, [])));
}
