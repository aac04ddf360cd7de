import { defaultLimits } from "../../protocol/limits.js";
import type { Value } from "../../protocol/value.js";
import { setOwn, toValue } from "../values.js";
import { coerceText, meansNull, scalarAsText } from "./coerce.js";
import type { Evaluation } from "./evaluate.js";
import { ANY, ARRAY, type Fields, kindOf, OBJECT, type Rule, STRING } from "./rule.js";
import { RuleFinder } from "./rule-finder.js";
import type { WorkMeter } from "./work-meter.js";

/** `OBJECT` or `ARRAY` if the text begins like JSON of that kind, and otherwise zero. */
export function kindInText(text: string, meter: WorkMeter): number {
  const start = text.search(/[^ \t\r\n]/);
  meter.spend(2 + ((start < 0 ? text.length : start) >> 4));
  return text[start] === "{" ? OBJECT : text[start] === "[" ? ARRAY : 0;
}

/** Parses JSON text that lies `depth` levels down in the arguments. Returns the error instead of throwing it. */
export function parseText(text: string, depth: number, meter: WorkMeter): Value | Error {
  meter.spend(20 + (text.length >> 1));
  try {
    // JSON.parse alone would let through 1e999 and any depth.
    return toValue(JSON.parse(text), { ...defaultLimits, maxDepth: defaultLimits.maxDepth - depth });
  } catch (error) {
    meter.spend(500);
    return error as Error;
  }
}

/**
 * Replaces JSON text with its value wherever the schema refuses the text and asks for an object or an array. With
 * `coerce`, it also replaces a scalar that the schema refuses with the one that was meant.
 */
export class Decoder {
  private readonly finder: RuleFinder;
  private decoded = 0;

  constructor(
    private readonly run: Evaluation,
    private readonly coerce: boolean,
  ) {
    this.finder = new RuleFinder(run);
  }

  /**
   * Returns a changed copy, or `value` itself when there was nothing to decode. The result need not be valid.
   * @throws TooMuchWork
   */
  decode(rule: Rule, value: Value, depth = 0): Value {
    if (typeof value !== "string" && !(kindOf(value) & (OBJECT | ARRAY))) return value;
    this.run.enter();
    const result = typeof value === "string" ? this.text(rule, value, depth) : this.container(rule, value, depth);
    this.run.leave();
    return result;
  }

  private text(rule: Rule, text: string, depth: number): Value {
    const kind = kindInText(text, this.run);
    if ((kind === 0 && !this.coerce) || this.run.passes(rule, text)) return text;
    const kinds = this.finder.kinds(rule);
    if (kind === 0) {
      const meant = coerceText(text, kinds === ANY ? 0 : kinds, [...new Set(this.finder.choices(rule))]);
      if (meant !== text) this.decoded++;
      return meant;
    }
    if (kinds === ANY || !(kinds & kind)) return text;
    const parsed = parseText(text, depth, this.run);
    if (parsed instanceof Error) return text;
    this.decoded++;
    return this.decode(rule, parsed, depth);
  }

  private container(rule: Rule, original: Value, depth: number): Value {
    this.run.spend(8);
    let value = this.coerce && kindOf(original) === OBJECT ? this.coerceProperties(rule, original as Fields) : original;
    value = this.parts(this.run.parts(rule, value), value, depth);
    for (const [sub] of this.finder.alongside(rule, value)) value = this.decode(sub, value, depth);
    for (const branches of [rule.anyOf, rule.oneOf])
      if (branches.length > 0) value = this.union(branches, value, depth);
    if (rule.contains && Array.isArray(value)) value = this.contained(rule.contains, value, depth);
    return this.parts(this.finder.unevaluatedParts(rule, value), value, depth);
  }

  /** Drops a refused null from an optional property, and spells a number or a flag in a map of strings as text. */
  private coerceProperties(rule: Rule, original: Fields): Value {
    let value = original;
    for (const key of this.run.keysOf(original)) {
      const item = original[key] as Value;
      const declared = rule.properties?.get(key);
      const meant = declared ? (meansNull(item) ? undefined : item) : scalarAsText(item);
      const [sub] = meant === item ? [] : this.run.rulesForProperty(rule, key);
      if (!sub || this.run.passes(sub, item) || (declared && this.run.passes(sub, null))) continue;
      this.run.spend(rule.required.length);
      if (declared ? rule.required.includes(key) : !(this.finder.kinds(sub) & STRING)) continue;
      if (value === original) value = this.copy(original) as Fields;
      if (meant === undefined) delete value[key];
      else setOwn(value, key, meant);
      this.decoded++;
    }
    return value;
  }

  private parts(parts: Iterable<[string | number, Rule]>, original: Value, depth: number): Value {
    let value = original as Fields;
    for (const [key, rule] of parts) {
      const item = value[key] as Value;
      const decoded = this.decode(rule, item, depth + 1);
      if (decoded === item) continue;
      if (value === original) value = this.copy(original) as Fields;
      setOwn(value, String(key), decoded);
    }
    return value;
  }

  private copy(value: Value): Value {
    if (Array.isArray(value)) this.run.spend(value.length >> 2);
    else this.run.keysOf(value as Fields);
    return Array.isArray(value) ? [...value] : { ...(value as Fields) };
  }

  /**
   * Decodes by the branch that passes with the fewest decoded strings. If no branch passes, it decodes by the first
   * likely branch, so that the explanation is about the decoded value.
   */
  private union(branches: readonly Rule[], value: Value, depth: number): Value {
    if (branches.some((branch) => this.run.passes(branch, value))) return value;
    const before = this.decoded;
    let best: { value: Value; decoded: number; passes: boolean } | undefined;
    for (const branch of this.finder.likely(branches, value)) {
      this.decoded = before;
      const candidate = this.decode(branch, value, depth);
      if (candidate === value) continue;
      const passes = this.run.passes(branch, candidate);
      const isBetter = !best || (passes && (!best.passes || this.decoded < best.decoded));
      if (isBetter) best = { value: candidate, decoded: this.decoded, passes };
    }
    this.decoded = best?.decoded ?? before;
    return best?.value ?? value;
  }

  private contained(contains: NonNullable<Rule["contains"]>, items: Value[], depth: number): Value {
    let missing = contains.min - items.filter((item) => this.run.passes(contains.rule, item)).length;
    const result = items.map((item) => {
      const decoded = missing > 0 ? this.decode(contains.rule, item, depth + 1) : item;
      if (decoded === item || !this.run.passes(contains.rule, decoded)) return item;
      missing--;
      return decoded;
    });
    return result.some((item, position) => item !== items[position]) ? result : items;
  }
}
