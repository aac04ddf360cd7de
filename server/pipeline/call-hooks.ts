import { checkDuration, checkKeys } from "../../base/options.js";
import { returnedResult } from "../../base/result.js";
import { copyValue } from "../../base/values.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import { isRecord } from "../../protocol/value.js";
import type { Call } from "../hook/call.js";
import { fail, outcomeOf } from "../hook/outcomes.js";
import { audit } from "./audit.js";
import { infoOf } from "./call-info.js";
import type { PipelineContext } from "./context.js";
import { type BeforeCallResult, type Hooks, runHook } from "./hooks.js";
import type { Stage } from "./stage.js";
import { replaceArguments } from "./validate.js";

/** Asks each `beforeCall`. For arguments that a person has edited, only a denial counts. */
export async function runBeforeHooks(
  context: PipelineContext,
  call: Call,
  mayRewrite: boolean,
): Promise<Failure | undefined> {
  for (const hooks of context.settings.hooks) {
    if (!hooks.beforeCall) continue;
    const denied = (reason: string): Failure => {
      audit(context, call, { verdict: "deny", by: "hook", rule: hooks.name, reason });
      return fail(call, "denied", reason, { category: "hook" });
    };
    const ask = async () => readVerdict(await hooks.beforeCall?.(infoOf(call)));
    const said = await runHook(context, call, hooks, ask, () =>
      denied("A check on this call failed, so it was not run."),
    );
    if ("ok" in said) return said;
    const verdict = said.value;
    if (verdict.decision === "deny") return denied(verdict.reason || "A check on the server refused this call.");
    if (verdict.decision) audit(context, call, { verdict: "allow", by: "hook", rule: hooks.name });
    call.timeoutMs = verdict.timeoutMs ?? call.timeoutMs;
    if (verdict.prepare && call.spec.prepares) call.mustPrepare = true;
    const refusal = verdict.args && mayRewrite ? replaceArguments(call, verdict.args, context.hub.limits) : undefined;
    if (refusal) return refusal;
  }
  return undefined;
}

/** Anything else may have been meant as a refusal, so it is not taken for consent. */
function readVerdict(said: unknown): BeforeCallResult {
  if (said === undefined || said === null) return {};
  const verdict = said as BeforeCallResult;
  if (verdict.decision === "deny") return { decision: "deny", reason: verdict.reason && String(verdict.reason) };
  checkKeys("beforeCall's result", verdict, ["decision", "args", "timeoutMs", "prepare"]);
  checkDuration("timeoutMs", verdict.timeoutMs);
  if ((verdict.decision ?? "allow") !== "allow") throw new TypeError('decision must be "allow" or "deny".');
  return verdict;
}

/** `beforeCall` on the way in, `afterCall` on the way out. */
export function callHooks(context: PipelineContext): Stage {
  const { settings } = context;
  const after = afterHooks(context);
  const run: Stage = async (call, next) => (await runBeforeHooks(context, call, true)) ?? after(call, next);
  const concernsCalls = (hooks: Hooks): unknown => hooks.beforeCall ?? hooks.afterCall;
  return (call, next) => (settings.hooks.some(concernsCalls) ? run(call, next) : next(call));
}

export function afterHooks(context: PipelineContext): Stage {
  return async (call, next) => {
    let outcome = await next(call);
    for (const hooks of context.settings.hooks)
      if (hooks.afterCall) outcome = await rewrite(context, call, hooks, outcome);
    return outcome;
  };
}

async function rewrite(context: PipelineContext, call: Call, hooks: Hooks, outcome: Outcome): Promise<Outcome> {
  // The hook may have been there to remove a secret, so without it nothing of the result is shown.
  const withheld = (): Failure =>
    outcome.error && outcome.error.ran !== "yes"
      ? fail(call, outcome.error.code, "The details are withheld, because a check on them failed.", outcome.error)
      : fail(call, "invalid_result", "The tool ran, but its result is withheld, because a check on it failed.");
  const shown = { ...(copyValue(outcome) as unknown as Outcome), durationMs: performance.now() - call.startedAt };
  // The call has ended, so it is no longer to be cancelled: its hooks are waited for, up to their time limit.
  const said = await call.shielded(() =>
    runHook(context, call, hooks, () => hooks.afterCall?.(infoOf(call), shown), withheld),
  );
  if ("ok" in said) return withheld();
  const change = said.value;
  if (change === undefined || change === null) return outcome;
  if (!isRecord(change) || Object.keys(change).some((key) => key !== "output" && key !== "message")) {
    context.hub.log.error({ hook: hooks.name }, "afterCall must return { output }, { message } or nothing");
    return withheld();
  }
  const result = "output" in change ? returnedResult(change.output, context.hub.limits) : undefined;
  if (result?.isError) return outcome.error && outcome.error.ran !== "yes" ? withheld() : outcomeOf(call, result);
  if (outcome.ok) return result ? outcomeOf(call, result) : outcome;
  const { error, output, content } = outcome;
  // A new message replaces only the headline. The output may be the old message, and must not be shown in its place.
  const soFar = result ?? (output === undefined ? {} : { output, content: content.slice(1) });
  return fail(call, error.code, String(change.message ?? error.message), { ...error, ...soFar });
}
