import type { WireLimits } from "../../protocol/limits.js";
import type { Failure } from "../../protocol/outcome.js";
import { isRecord } from "../../protocol/value.js";
import { readArguments } from "../hook/arguments.js";
import type { Call } from "../hook/call.js";
import { fail } from "../hook/outcomes.js";
import type { Router } from "../hook/router.js";
import type { Settings } from "./settings.js";
import type { Stage } from "./stage.js";

/** Checks the arguments against the advertised schema. */
export function validate(limits: WireLimits): Stage {
  return (call, next) => {
    if (call.problem) return fail(call, call.problem.code, call.problem.message);
    return checkArguments(call, limits) ?? next(call);
  };
}

/**
 * Coerces the arguments ahead of `aroundCall`, which runs before they are checked, so that a hook which looks for
 * `recursive === true` is not passed by `"true"`. Arguments that are invalid either way are left for `validate`.
 */
export function coerceForHooks(router: Router, settings: Settings, limits: WireLimits): Stage {
  return (call, next) => {
    if (settings.hooks.length === 0 || call.problem) return next(call);
    const tool = router.offered(call.conversation, settings.canonical(call.name), call.options.listener);
    const checked = tool?.spec.coerceArgs ? tool.checker.check(call.args) : undefined;
    if (checked?.ok && checked.args !== call.args) {
      const { args, problem } = readArguments(checked.args, limits);
      if (!problem) call.args = args;
    }
    return next(call);
  };
}

/** Puts a hook's or a person's arguments in place of the model's, and checks them the same way. */
export function replaceArguments(call: Call, given: unknown, limits: WireLimits): Failure | undefined {
  const { args, problem } = readArguments(given, limits);
  if (problem) return fail(call, problem.code, problem.message);
  call.args = args;
  return checkArguments(call, limits);
}

function checkArguments(call: Call, limits: WireLimits): Failure | undefined {
  const checked = call.tool.checker.check(call.args);
  if (!checked.ok) return fail(call, "invalid_arguments", checked.message);
  if (!isRecord(checked.args)) return fail(call, "invalid_arguments", "The arguments must be a JSON object.");
  if (checked.args === call.args) return undefined;
  // The checker has decoded JSON text inside the arguments, and the decoded value may be over the limits.
  const { args, problem } = readArguments(checked.args, limits);
  call.args = args;
  return problem && fail(call, problem.code, problem.message);
}
