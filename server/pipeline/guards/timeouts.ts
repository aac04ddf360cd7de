import type { Stage } from "../stage.js";

/** Gives a call the timeout of its tool's category or effect. A person is never held to one. */
export function categoryTimeouts(timeouts: ReadonlyMap<string, number>): Stage {
  return (call, next) => {
    const { category = "", effect, interactive, timeoutMs } = call.spec;
    if (!interactive && timeoutMs === undefined) call.timeoutMs ??= timeouts.get(category) ?? timeouts.get(effect);
    return next(call);
  };
}
