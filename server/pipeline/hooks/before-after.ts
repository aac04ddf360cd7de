import { checkDuration, checkKeys } from "../../../base/options.js";
import { returnedResult } from "../../../base/result.js";
import { copyValue } from "../../../base/values.js";
import type { Failure, Outcome } from "../../../protocol/outcome.js";
import { isRecord } from "../../../protocol/value.js";
import type { Call } from "../../hook/call.js";
import { fail, outcomeOf } from "../../hook/outcomes.js";
import { infoOf } from "../call-info.js";
import type { Stage } from "../stage.js";
import { replaceArguments } from "../validate.js";
import { type BeforeCallResult, type CallHooks, type HookParts, runHook } from "./call-hooks.js";

const mustPrepare = new WeakSet<Call>();

/** Whether a `beforeCall` has asked to learn the call's own effect, whether or not a policy needs it. */
export const hookWantsEffect = (call: Call): boolean => mustPrepare.has(call);

/** Asks each `beforeCall`. For arguments that a person has edited, only a denial counts. */
export async function runBeforeHooks(parts: HookParts, call: Call, mayRewrite: boolean): Promise<Failure | undefined> {
  for (const hooks of parts.settings.hooks) {
    if (!hooks.beforeCall) continue;
    const denied = (reason: string): Failure => {
      parts.audit.note(call, { verdict: "deny", by: "hook", rule: hooks.name, reason });
      return fail(call, "denied", reason, { category: "hook" });
    };
    const ask = async () => readVerdict(await hooks.beforeCall?.(infoOf(call)));
    const said = await runHook(parts, call, hooks, ask, () =>
      denied("A check on this call failed, so it was not run."),
    );
    if ("ok" in said) return said;
    const verdict = said.value;
    if (verdict.decision === "deny") return denied(verdict.reason || "A check on the server refused this call.");
    if (verdict.decision) parts.audit.note(call, { verdict: "allow", by: "hook", rule: hooks.name });
    if (verdict.timeoutMs !== undefined) parts.timeouts.choose(call, verdict.timeoutMs);
    if (verdict.prepare && call.spec.prepares) mustPrepare.add(call);
    const refusal = verdict.args && mayRewrite ? replaceArguments(call, verdict.args, parts.limits) : undefined;
    if (refusal) return refusal;
  }
  return undefined;
}

/** Throws for a result of any unknown shape: it may have been meant as a refusal, so it is not taken for consent. */
function readVerdict(said: unknown): BeforeCallResult {
  if (said === undefined || said === null) return {};
  const verdict = said as BeforeCallResult;
  if (verdict.decision === "deny") return { decision: "deny", reason: verdict.reason && String(verdict.reason) };
  checkKeys("beforeCall's result", verdict, ["decision", "args", "timeoutMs", "prepare"]);
  checkDuration("timeoutMs", verdict.timeoutMs);
  if ((verdict.decision ?? "allow") !== "allow") throw new TypeError('decision must be "allow" or "deny".');
  return verdict;
}

export function beforeHooks(parts: HookParts): Stage {
  const run: Stage = async (call, next) => (await runBeforeHooks(parts, call, true)) ?? next(call);
  return (call, next) => (parts.settings.hooks.some(hasBefore) ? run(call, next) : next(call));
}

export function afterHooks(parts: HookParts): Stage {
  const run: Stage = async (call, next) => {
    let outcome = await next(call);
    for (const hooks of parts.settings.hooks) if (hooks.afterCall) outcome = await rewrite(parts, call, hooks, outcome);
    return outcome;
  };
  // With any hooks at all, an `afterCall` that is added while the call runs sees its result too.
  return (call, next) => (parts.settings.hooks.length > 0 ? run(call, next) : next(call));
}

const hasBefore = (hooks: CallHooks): unknown => hooks.beforeCall;

async function rewrite(parts: HookParts, call: Call, hooks: CallHooks, outcome: Outcome): Promise<Outcome> {
  // The hook may be there to remove a secret, so if it fails, nothing of the result is shown.
  const withheld = (): Failure =>
    outcome.error && outcome.error.ran !== "yes"
      ? fail(call, outcome.error.code, "The details are withheld, because a check on them failed.", outcome.error)
      : fail(call, "invalid_result", "The tool ran, but its result is withheld, because a check on it failed.");
  const shown = { ...(copyValue(outcome) as unknown as Outcome), durationMs: call.clock.elapsedMs };
  // The call has ended, so it is no longer to be cancelled: its hooks are waited for, up to their time limit.
  const said = await call.shielded(() =>
    runHook(parts, call, hooks, () => hooks.afterCall?.(infoOf(call), shown), withheld),
  );
  if ("ok" in said) return withheld();
  const change = said.value;
  if (change === undefined || change === null) return outcome;
  if (!isRecord(change) || Object.keys(change).some((key) => key !== "output" && key !== "message")) {
    parts.log.error({ hook: hooks.name }, "afterCall must return { output }, { message } or nothing");
    return withheld();
  }
  const result = "output" in change ? returnedResult(change.output, parts.limits) : undefined;
  if (result?.isError) return outcome.error && outcome.error.ran !== "yes" ? withheld() : outcomeOf(call, result);
  if (outcome.ok) return result ? outcomeOf(call, result) : outcome;
  const { error, output, content } = outcome;
  // A new message replaces only the headline. The output may be the old message, and must not be shown in its place.
  const soFar = result ?? (output === undefined ? {} : { output, content: content.slice(1) });
  return fail(call, error.code, String(change.message ?? error.message), { ...error, ...soFar });
}
