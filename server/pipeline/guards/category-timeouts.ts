import type { Stage } from "../stage.js";
import type { Timeouts } from "../timeouts.js";

/** Gives a call the timeout of its tool's category or effect. A question to a person keeps its own. */
export function categoryTimeouts(timeouts: Timeouts, byCategory: ReadonlyMap<string, number>): Stage {
  return (call, next) => {
    const { category = "", effect, interactive, timeoutMs } = call.spec;
    const ms = byCategory.get(category) ?? byCategory.get(effect);
    if (ms !== undefined && !interactive && timeoutMs === undefined && !timeouts.isChosen(call))
      timeouts.choose(call, ms);
    return next(call);
  };
}
