import type { JsonSchema } from "../../protocol/tool.js";
import type { Value } from "../../protocol/value.js";
import { type Compiled, type CompileOptions, compile } from "../schema/compile.js";
import { Evaluation } from "../schema/evaluate.js";
import { nativeExpression } from "../schema/pattern-tokens.js";
import type { Pattern, Rule } from "../schema/rule.js";
import { UNTRUSTED, type WorkLimits, WorkMeter } from "../schema/work-meter.js";
import { loadMisfits } from "./load-misfits.js";
import { andThen, type Eventually, type InputResult } from "./result.js";

/** The schema is the application's own and this check is the last, so large arguments must not be able to skip it. */
export const UNLIMITED: WorkLimits = { steps: Infinity, nesting: Infinity };
/** Enough to walk the largest arguments. An explanation may stop early, since they are refused either way. */
const EXPLAINING: WorkLimits = { ...UNTRUSTED, steps: 20_000_000 };
const UNEXPLAINED = "arguments: refused by the tool's schema. The client could not load the code that says why.";

const rules = new WeakMap<JsonSchema, Rule>();

/** Checks arguments against the application's own JSON Schema. */
export function checkJsonSchema(schema: JsonSchema, args: unknown): Eventually<InputResult> {
  const rule = ruleFor(schema);
  return new Evaluation(UNLIMITED).passes(rule, args as Value) ? { ok: true, args } : refusal(rule, args as Value);
}

function refusal(rule: Rule, args: Value): Eventually<InputResult> {
  return andThen(loadMisfits(), (misfits) => ({
    ok: false,
    message: misfits?.explain(rule, args, new Evaluation(EXPLAINING)) ?? UNEXPLAINED,
  }));
}

/** The arguments as they were meant, for a tool with `coerceArgs`. They need not be valid. */
export function coerced(schema: JsonSchema, args: unknown): Eventually<unknown> {
  const rule = ruleFor(schema);
  const run = new Evaluation(UNLIMITED);
  if (run.passes(rule, args as Value)) return args;
  return andThen(loadMisfits(), (misfits) => (misfits ? misfits.coerce(rule, args as Value, run) : args));
}

function ruleFor(schema: JsonSchema): Rule {
  const rule = rules.get(schema) ?? compileOwn(schema).rule;
  rules.set(schema, rule);
  return rule;
}

/** Compiles without limits. Patterns run on the native engine, which keeps RE2 out of the browser bundle. */
export function compileOwn(schema: JsonSchema, onSkipped?: CompileOptions["onSkipped"]): Compiled {
  return compile(schema, { patternFor: nativePattern, onSkipped, meter: new WorkMeter(UNLIMITED) });
}

function nativePattern(source: string): Pattern {
  try {
    const expression = nativeExpression(source);
    return { source, workFor: () => 0, test: (text) => expression.test(text) };
  } catch {
    return { source, workFor: () => Infinity, test: () => undefined };
  }
}
