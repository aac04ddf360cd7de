import type { Outcome } from "../../../protocol/outcome.js";
import { isIdempotent } from "../../../protocol/tool.js";
import type { Call } from "../../hook/call.js";
import type { Hub } from "../../hook/hub.js";
import type { Stage } from "../stage.js";
import type { RetryOptions } from "./options.js";

/**
 * Tries the rest of the pipeline again while that is safe and may help. `applies` limits it to the failures that
 * arise at this point of the way; the attempts of all points are counted together.
 */
export function retry(hub: Hub, options: Required<RetryOptions>, applies: (call: Call) => boolean): Stage {
  const delayAfter = (call: Call, { error }: Outcome, attempts: number): number | undefined => {
    if (!error?.retryable || attempts > options.retries || !applies(call)) return undefined;
    if (call.interruption || call.probe || hub.pending.closing) return undefined;
    // A person who let a question lapse is not asked again.
    if (error.ran !== "no" && (!isIdempotent(call.spec) || call.spec.interactive)) return undefined;
    if (error.retryAfterMs !== undefined)
      return error.retryAfterMs <= options.maxRetryAfterMs ? error.retryAfterMs : undefined;
    return Math.min(options.minDelayMs * 2 ** (attempts - 1), options.maxDelayMs) * (0.5 + Math.random() / 2);
  };
  return async (call, next) => {
    for (call.attempts ??= 1; ; call.attempts++) {
      const outcome = await next(call);
      const delay = delayAfter(call, outcome, call.attempts);
      if (delay === undefined) return outcome;
      hub.watchers.show(call, "pending");
      let timer: NodeJS.Timeout | undefined;
      const waited = await call.wait(new Promise((resolve) => (timer = setTimeout(resolve, delay))));
      clearTimeout(timer);
      if ("ok" in waited) return waited;
      if (changesHands(hub, call)) return outcome;
    }
  };
}

/** A call that was checked, and perhaps approved, for one subject's client is not passed on to another's. */
function changesHands(hub: Hub, { executor, conversation, spec, options }: Call): boolean {
  const next = executor && hub.router.executor(conversation, spec.name, options.listener);
  return next !== undefined && next.link.subject !== executor?.link.subject;
}
