import type { Outcome } from "../../../protocol/outcome.js";
import { isIdempotent } from "../../../protocol/tool.js";
import type { Call } from "../../hook/call.js";
import type { Router } from "../../hook/router.js";
import type { Watchers } from "../../hook/watchers.js";
import type { Stage } from "../stage.js";
import { isProbe } from "./breaker.js";
import type { RetryOptions } from "./options.js";

interface RetryParts {
  router: Router;
  watchers: Watchers;
  pending: { readonly closing: boolean };
}

const attempts = new WeakMap<Call, number>();

/** How often the call has been tried. Undefined where retries are off. */
export const attemptsOf = (call: Call): number | undefined => attempts.get(call);

/**
 * Tries the rest of the pipeline again while that is safe and may help. The chain has this stage twice: `applies`
 * limits each to the failures that are its own, and the attempts of both are counted together.
 */
export function retry(
  { router, watchers, pending }: RetryParts,
  options: Required<RetryOptions>,
  applies: (call: Call) => boolean,
): Stage {
  const delayAfter = (call: Call, { error }: Outcome, made: number): number | undefined => {
    if (!error?.retryable || made > options.retries || !applies(call)) return undefined;
    if (call.interruption || isProbe(call) || pending.closing) return undefined;
    // A person who let a question lapse is not asked again.
    if (error.ran !== "no" && (!isIdempotent(call.spec) || call.spec.interactive)) return undefined;
    if (error.retryAfterMs !== undefined)
      return error.retryAfterMs <= options.maxRetryAfterMs ? error.retryAfterMs : undefined;
    return Math.min(options.minDelayMs * 2 ** (made - 1), options.maxDelayMs) * (0.5 + Math.random() / 2);
  };

  return async (call, next) => {
    if (!attempts.has(call)) attempts.set(call, 1);
    for (;;) {
      const outcome = await next(call);
      const made = attempts.get(call) ?? 1;
      const delay = delayAfter(call, outcome, made);
      if (delay === undefined) return outcome;
      watchers.show(call, "pending");
      const interrupted = await call.sleep(delay);
      if (interrupted) return interrupted;
      if (changesHands(router, call)) return outcome;
      attempts.set(call, made + 1);
    }
  };
}

/** A call that was checked, and perhaps approved, for one subject's client is not passed on to another's. */
function changesHands(router: Router, { executor, conversation, spec, options }: Call): boolean {
  const next = executor && router.executor(conversation, spec.name, options.listener);
  return next !== undefined && next.peer.subject !== executor?.peer.subject;
}
