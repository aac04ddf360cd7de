import type { Failure } from "../../protocol/outcome.js";
import { isRecord } from "../../protocol/values.js";
import type { Call } from "../hook/call.js";
import { fail } from "../hook/outcomes.js";
import type { Stage } from "./stage.js";

/** Checks the arguments against the advertised schema. */
export const validate: Stage = (call, next) => {
  if (call.problem) return fail(call, call.problem.code, call.problem.message);
  return checkArguments(call) ?? next(call);
};

export function checkArguments(call: Call): Failure | undefined {
  const checked = call.tool.checker.check(call.args);
  if (!checked.ok) return fail(call, "invalid_arguments", checked.message);
  if (!isRecord(checked.args)) return fail(call, "invalid_arguments", "The arguments must be a JSON object.");
  call.args = checked.args;
  return undefined;
}
