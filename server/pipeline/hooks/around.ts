import { forgetSource } from "../../../base/codec/large-value.js";
import { copyValue } from "../../../base/values.js";
import type { Failure, Outcome } from "../../../protocol/outcome.js";
import { isRecord } from "../../../protocol/value.js";
import type { Call } from "../../hook/call.js";
import { fail, strongest } from "../../hook/outcomes.js";
import { identityOf, keysOf } from "../call-info.js";
import type { Stage } from "../stage.js";
import { type Awaitable, type CallHooks, type HookParts, runHook } from "./call-hooks.js";

/** `aroundCall`, outermost first. What they return is shaped like any result. */
export function aroundHooks(parts: HookParts, shaped: Stage): Stage {
  const wrap = (
    all: readonly CallHooks[],
    index: number,
    call: Call,
    next: Parameters<Stage>[1],
  ): Awaitable<Outcome> => {
    const hooks = all[index];
    if (!hooks) return next(call);
    const inner = (): Awaitable<Outcome> => wrap(all, index + 1, call, next);
    return hooks.aroundCall ? around(parts, call, hooks, inner) : inner();
  };
  const run: Stage = (call, next) => {
    const { hooks } = parts.settings;
    return shaped(call, () => wrap(hooks, 0, call, next));
  };
  return (call, next) => (parts.settings.hooks.length === 0 ? next(call) : run(call, next));
}

async function around(
  parts: HookParts,
  call: Call,
  hooks: CallHooks,
  inner: () => Awaitable<Outcome>,
): Promise<Outcome> {
  let enter = (): void => {};
  const entered = new Promise<undefined>((resolve) => {
    enter = () => resolve(undefined);
  });
  let running: Promise<Outcome> | undefined;
  let over = false;
  // However often `next` is called, the rest of the pipeline runs once, and never after the call has its outcome.
  const next = (): Promise<Outcome> => {
    running ??= over ? Promise.resolve(failed()) : waited.then(inner).then(mayBeChanged);
    enter();
    return running;
  };
  const failed = (): Failure =>
    fail(call, "denied", "A check on this call failed, so it was not run.", { category: "hook" });
  const request = {
    ...identityOf(call),
    ...keysOf(call),
    name: parts.settings.canonical(call.name),
    args: copyValue(call.args),
    nested: call.parent !== undefined,
  };
  const returned = Promise.resolve().then(() => hooks.aroundCall?.(request, next));
  returned.catch(() => {});
  const waited = runHook(parts, call, hooks, () => Promise.race([returned, entered]), failed);
  const early = await waited;
  over = true;
  if (!running) return "ok" in early ? early : isOutcome(early.value) ? { ...early.value, callId: call.id } : failed();

  const outcome = await running;
  const late = await call.shielded(() => runHook(parts, call, hooks, () => returned, failed));
  if ("ok" in late || !isOutcome(late.value) || late.value === outcome) return outcome;
  // A hook's own outcome cannot hide that the tool ran.
  const { error } = late.value;
  return error && strongest(error.ran, call.ran) !== error.ran
    ? fail(call, error.code, error.message, { ...error, output: late.value.output })
    : { ...late.value, callId: call.id };
}

/** A hook may change the output in place, and the record must then hold what the hook left. */
function mayBeChanged(outcome: Outcome): Outcome {
  forgetSource(outcome.output);
  return outcome;
}

function isOutcome(value: unknown): value is Outcome {
  if (!isRecord(value) || typeof value.text !== "string" || !Array.isArray(value.content)) return false;
  const { ok, error } = value;
  return ok === true || (ok === false && isRecord(error) && ["no", "yes", "maybe"].some((ran) => ran === error.ran));
}
