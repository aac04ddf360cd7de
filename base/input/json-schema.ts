import type { JsonSchema } from "../../protocol/tool.js";
import type { Value } from "../../protocol/value.js";
import { compile } from "../schema/compile.js";
import { Evaluation } from "../schema/evaluate.js";
import { explain } from "../schema/explain.js";
import { type Pattern, Rule } from "../schema/rule.js";
import { UNTRUSTED, type WorkLimits, WorkMeter } from "../schema/work-meter.js";
import type { InputResult } from "./result.js";

/** The schema is the application's own and this check is the last, so large arguments must not be able to skip it. */
const UNLIMITED: WorkLimits = { steps: Infinity, nesting: Infinity };
/** Enough to walk the largest arguments. An explanation may stop early, since they are refused either way. */
const EXPLAINING: WorkLimits = { ...UNTRUSTED, steps: 20_000_000 };

const rules = new WeakMap<JsonSchema, Rule>();

/**
 * Checks arguments against the application's own JSON Schema. As on the server, an unusable schema passes everything.
 */
export function checkJsonSchema(schema: JsonSchema, args: unknown): InputResult {
  let rule = rules.get(schema);
  if (!rule) {
    rule = ruleFor(schema);
    rules.set(schema, rule);
  }
  if (passes(rule, args as Value)) return { ok: true, args };
  return { ok: false, message: explain(rule, args as Value, new Evaluation(EXPLAINING)) };
}

function ruleFor(schema: JsonSchema): Rule {
  try {
    return compile(schema, nativePattern, new WorkMeter(UNLIMITED));
  } catch {
    return new Rule();
  }
}

function passes(rule: Rule, args: Value): boolean {
  try {
    return new Evaluation(UNLIMITED).passes(rule, args);
  } catch {
    // A circular `$ref` has overflowed the stack.
    return true;
  }
}

/** The native engine keeps RE2 out of the browser bundle, and knows lookaround and back-references. */
function nativePattern(source: string): Pattern {
  try {
    const expression = new RegExp(source, "u");
    return { source, workFor: () => 0, test: (text) => expression.test(text) };
  } catch {
    return { source, workFor: () => Infinity, test: () => undefined };
  }
}
