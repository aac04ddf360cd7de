import type { Value } from "../../protocol/value.js";
import { ARRAY, type Fields, kindOf, OBJECT, type Pattern, type Rule, STRING } from "./rule.js";
import { WorkMeter } from "./work-meter.js";

/** RE2's worst case is the size of its program times the length of the text. This bounds the sum in one evaluation. */
const MAX_MATCH_WORK = 2_000_000;

/**
 * The keys or positions of a value that some keyword has evaluated. Kept only for `unevaluatedProperties` and
 * `unevaluatedItems`.
 */
export type Seen = Set<string | number>;

/**
 * One check of some arguments, with its own limits on work.
 *
 * A pattern that cannot be run, or a keyword that could not be compiled, counts as met and adds to `skipped`. So a
 * failure is always certain, and a pass is certain only if that count did not rise meanwhile. Keywords that turn a pass
 * into a failure, such as `not` and `oneOf`, act only on certain passes.
 */
export class Evaluation extends WorkMeter {
  private skipped = 0;
  private matchWork = MAX_MATCH_WORK;
  /**
   * A cache of costly matches. Explaining a failure repeats matches, and `matchWork` may allow a costly match only
   * once.
   */
  private costly: { pattern: Pattern; text: string; matched: boolean | undefined }[] | undefined;

  /** @throws TooMuchWork */
  passes(rule: Rule, value: Value, seen?: Seen): boolean {
    const kind = kindOf(value);
    if ((rule.kinds & kind) === 0) {
      this.spend(1);
      return false;
    }
    this.enter();
    const { skipped } = this;
    const passed = rule.composite
      ? this.passesComposite(rule, value, kind, seen)
      : this.passesOwn(rule, value, kind, seen);
    if (!passed) this.skipped = skipped;
    this.leave();
    return passed;
  }

  surelyPasses(rule: Rule, value: Value): boolean {
    const { skipped } = this;
    return this.passes(rule, value) && this.skipped === skipped;
  }

  /** Whether the pattern matches, or `undefined` if the match was skipped. */
  matches(pattern: Pattern, text: string): boolean | undefined {
    this.spend(8 + (this.costly?.length ?? 0) + (text.length >> 8));
    const work = pattern.workFor(text);
    const isCostly = work > MAX_MATCH_WORK / 100;
    const known = isCostly && this.costly?.find((match) => match.pattern === pattern && match.text === text);
    if (known) return known.matched;
    if (work <= this.matchWork) {
      this.matchWork -= work;
      const matched = pattern.test(text);
      if (isCostly) this.costly = [...(this.costly ?? []), { pattern, text, matched }];
      return matched;
    }
    pattern.skip?.();
    this.skipped++;
    return undefined;
  }

  /** The rules for one property, other than `unevaluatedProperties`. */
  rulesForProperty(rule: Rule, key: string): Rule[] {
    const declared = rule.properties?.get(key);
    const rules = declared ? [declared] : [];
    let isAdditional = !declared;
    for (const [pattern, sub] of rule.patternProperties) {
      const matched = this.matches(pattern, key);
      if (matched) rules.push(sub);
      if (matched !== false) isAdditional = false;
    }
    return isAdditional && rule.additionalProperties ? [rule.additionalProperties] : rules;
  }

  /** The properties or items of a value, each with a rule that it must pass. */
  *parts(rule: Rule, value: Value): Generator<[key: string | number, rule: Rule]> {
    if (Array.isArray(value)) {
      for (const position of value.keys()) {
        const sub = rule.prefixItems[position] ?? rule.items;
        if (!sub) return;
        this.spend(2);
        yield [position, sub];
      }
    } else if (kindOf(value) === OBJECT) {
      for (const key of this.keysOf(value as Fields)) {
        this.spend(2);
        for (const sub of this.rulesForProperty(rule, key)) yield [key, sub];
      }
    }
  }

  /** The first of a rule's tags that the object contradicts. */
  wrongTag(rule: Rule, object: Fields): string | undefined {
    for (const [key, constraint] of rule.tags) {
      this.spend(1);
      if (Object.hasOwn(object, key) && !constraint.holds(object[key] as Value, this)) return key;
    }
    return undefined;
  }

  passesContains({ rule, min, max }: NonNullable<Rule["contains"]>, items: Value[], seen?: Seen): boolean {
    let possible = 0;
    let certain = 0;
    for (const [position, item] of items.entries()) {
      const { skipped } = this;
      if (!this.passes(rule, item)) continue;
      possible++;
      if (this.skipped === skipped) certain++;
      seen?.add(position);
    }
    return possible >= min && certain <= max;
  }

  /** Applies every keyword of the rule except its own `unevaluatedProperties` and `unevaluatedItems`. */
  passesEvaluated(rule: Rule, value: Value, kind: number, seen: Seen | undefined): boolean {
    if (!this.passesOwn(rule, value, kind, seen)) return false;
    if (rule.incomplete) this.skipped++;
    for (const sub of rule.allOf) if (!this.passes(sub, value, seen)) return false;
    if (rule.anyOf.length > 0 && !this.passesAny(rule.anyOf, value, seen)) return false;
    if (rule.oneOf.length > 0 && !this.passesOne(rule.oneOf, value, seen)) return false;
    if (rule.not && this.surelyPasses(rule.not, value)) return false;
    if (rule.condition && !this.passesCondition(rule.condition, value, seen)) return false;
    if (kind !== OBJECT) return true;
    for (const [key, sub] of rule.dependents) {
      this.spend(1);
      if (Object.hasOwn(value as Fields, key) && !this.passes(sub, value, seen)) return false;
    }
    return true;
  }

  private passesComposite(rule: Rule, value: Value, kind: number, outer: Seen | undefined): boolean {
    const rest = kind === OBJECT ? rule.unevaluatedProperties : kind === ARRAY ? rule.unevaluatedItems : undefined;
    if (!rest) return this.passesEvaluated(rule, value, kind, outer);
    const seen: Seen = new Set();
    if (!this.passesEvaluated(rule, value, kind, seen)) return false;
    for (const key of Array.isArray(value) ? value.keys() : this.keysOf(value as Fields)) {
      this.spend(3);
      if (!seen.has(key) && !this.passes(rest, (value as Fields)[key] as Value)) return false;
      outer?.add(key);
    }
    return true;
  }

  private passesOwn(rule: Rule, value: Value, kind: number, seen: Seen | undefined): boolean {
    for (const constraint of rule.constraints) {
      if (constraint.kinds & kind && !constraint.holds(value, this)) return false;
    }
    if (kind === STRING) return !rule.pattern || this.matches(rule.pattern, value as string) !== false;
    if (kind === OBJECT) return this.passesObject(rule, value as Fields, seen);
    return kind !== ARRAY || this.passesArray(rule, value as Value[], seen);
  }

  private passesObject(rule: Rule, object: Fields, seen: Seen | undefined): boolean {
    if (rule.tags.length > 0 && this.wrongTag(rule, object) !== undefined) return false;
    for (const key of rule.required) {
      this.spend(1);
      if (!Object.hasOwn(object, key)) return false;
    }
    const { properties, additionalProperties, propertyNames } = rule;
    const hasPatterns = rule.patternProperties.length > 0;
    if (!properties && !additionalProperties && !propertyNames && !hasPatterns) return true;
    for (const key of this.keysOf(object)) {
      const item = object[key] as Value;
      if (propertyNames && !this.passes(propertyNames, key)) return false;
      if (hasPatterns) {
        const { skipped } = this;
        const rules = this.rulesForProperty(rule, key);
        if (rules.length === 0 && this.skipped === skipped) continue;
        for (const sub of rules) if (!this.passes(sub, item)) return false;
      } else {
        const sub = properties?.get(key) ?? additionalProperties;
        if (!sub) continue;
        if (!this.passes(sub, item)) return false;
      }
      seen?.add(key);
    }
    return true;
  }

  private passesArray({ prefixItems, items, contains }: Rule, array: Value[], seen: Seen | undefined): boolean {
    for (let position = 0; position < array.length; position++) {
      const sub = position < prefixItems.length ? prefixItems[position] : items;
      if (!sub) break;
      if (!this.passes(sub, array[position] as Value)) return false;
      seen?.add(position);
    }
    return !contains || this.passesContains(contains, array, seen);
  }

  private passesAny(branches: readonly Rule[], value: Value, seen: Seen | undefined): boolean {
    let passed = false;
    for (const branch of branches) {
      if (!this.passesBranch(branch, value, seen)) continue;
      if (!seen) return true;
      passed = true;
    }
    return passed;
  }

  private passesOne(branches: readonly Rule[], value: Value, seen: Seen | undefined): boolean {
    let passed = false;
    let certain = 0;
    for (const branch of branches) {
      const { skipped } = this;
      if (!this.passesBranch(branch, value, seen)) continue;
      if (this.skipped === skipped && ++certain > 1) return false;
      passed = true;
    }
    return passed;
  }

  private passesCondition(condition: NonNullable<Rule["condition"]>, value: Value, seen: Seen | undefined): boolean {
    const { skipped } = this;
    if (!this.passesBranch(condition.test, value, seen)) return this.passes(condition.unmet, value, seen);
    if (this.skipped === skipped) return this.passes(condition.met, value, seen);
    return this.passesAny([condition.met, condition.unmet], value, seen);
  }

  /** Tries a branch of a union or a condition. The keys that it evaluated are added to `outer` only if it passes. */
  private passesBranch(rule: Rule, value: Value, outer: Seen | undefined): boolean {
    if (!outer) return this.passes(rule, value);
    const seen: Seen = new Set();
    const passed = this.passes(rule, value, seen);
    this.spend(3 + 4 * seen.size);
    if (passed) for (const key of seen) outer.add(key);
    return passed;
  }
}
