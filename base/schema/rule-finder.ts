import type { Value } from "../../protocol/value.js";
import type { Evaluation, Seen } from "./evaluate.js";
import { ANY, ARRAY, type Fields, kindOf, OBJECT, type Rule } from "./rule.js";

/** Finds which rules apply to which parts of a value that has failed its check, for decoding and for explaining. */
export class RuleFinder {
  constructor(private readonly run: Evaluation) {}

  /** Other rules that this same value must pass. */
  *alongside(rule: Rule, value: Value): Generator<[rule: Rule, because?: string]> {
    for (const sub of rule.allOf) yield [sub];
    const { condition } = rule;
    if (condition && !this.run.passes(condition.test, value)) yield [condition.unmet];
    else if (condition && this.run.surelyPasses(condition.test, value)) yield [condition.met];
    if (kindOf(value) !== OBJECT) return;
    this.run.spend(rule.dependents.length);
    for (const [key, sub] of rule.dependents) if (Object.hasOwn(value as Fields, key)) yield [sub, key];
  }

  /**
   * Like `Evaluation.parts`, for `unevaluatedProperties` and `unevaluatedItems`. Which parts those cover is known only if all
   * other keywords pass.
   */
  *unevaluatedParts(rule: Rule, value: Value): Generator<[key: string | number, rule: Rule]> {
    const kind = kindOf(value);
    const rest = kind === OBJECT ? rule.unevaluatedProperties : kind === ARRAY ? rule.unevaluatedItems : undefined;
    const seen: Seen = new Set();
    if (!rest || !this.run.passesEvaluated(rule, value, kind, seen)) return;
    for (const key of Array.isArray(value) ? value.keys() : this.run.keysOf(value as Fields)) {
      this.run.spend(2);
      if (!seen.has(key)) yield [key, rest];
    }
  }

  /** The kinds of value that a rule can admit, as far as its types and choices say. */
  kinds(rule: Rule): number {
    this.run.enter();
    let { kinds } = rule;
    for (const { choices } of rule.constraints) {
      this.run.spend(choices?.length ?? 0);
      if (choices) kinds &= choices.reduce<number>((all, choice) => all | kindOf(choice), 0);
    }
    for (const sub of rule.allOf) kinds &= this.kinds(sub);
    for (const branches of [rule.anyOf, rule.oneOf]) {
      kinds &= branches.reduce((all, branch) => all | this.kinds(branch), branches.length > 0 ? 0 : ANY);
    }
    this.run.leave();
    return kinds;
  }

  /** The values that `enum` and `const` name, in a rule or in its branches. */
  choices(rule: Rule): unknown[] {
    this.run.enter();
    const own = rule.constraints.flatMap(({ choices }) => choices ?? []);
    const all = own.concat([...rule.allOf, ...rule.anyOf, ...rule.oneOf].flatMap((sub) => this.choices(sub)));
    this.run.spend(4 * all.length);
    this.run.leave();
    return all;
  }

  /** The branches of a union that the value was probably meant for: of the right kind, and then with the right tags. */
  likely(branches: readonly Rule[], value: Value): readonly Rule[] {
    const kind = kindOf(value);
    const ofKind = branches.filter((branch) => this.kinds(branch) & kind);
    const tagged = kind === OBJECT ? ofKind.filter((branch) => this.fitsTags(branch, value as Fields)) : ofKind;
    return [tagged, ofKind].find((some) => some.length > 0) ?? branches;
  }

  private fitsTags(rule: Rule, object: Fields): boolean {
    this.run.enter();
    const fits = this.run.wrongTag(rule, object) === undefined && rule.allOf.every((sub) => this.fitsTags(sub, object));
    this.run.leave();
    return fits;
  }
}
