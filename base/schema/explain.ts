import type { Value } from "../../protocol/value.js";
import { nearest } from "../nearest.js";
import { kindInText, parseText } from "./decode.js";
import type { Evaluation } from "./evaluate.js";
import { ANY, type Fields, kindOf, OBJECT, type Rule, STRING, TYPES } from "./rule.js";
import { RuleFinder } from "./rule-finder.js";
import { cut, listOf, MAX_PROBLEMS, type Path, placeOf, report, show } from "./wording.js";
import { TooMuchWork } from "./work-meter.js";

/**
 * A value that has none of the allowed types and is none of the allowed choices. A union's mismatches at one path are
 * merged.
 */
interface Mismatch {
  path: Path;
  value: Value;
  kinds: number;
  choices: readonly unknown[];
}

type Problem = Mismatch | { path: Path; text: string };

/** Many subschemas can find the same problem. The search stops after this many duplicates. */
const MAX_REPEATS = 100;
const MAX_HINT_WORK = 1_000_000;
const MAX_BRANCHES_SHOWN = 5;
const MAX_BRANCH_LENGTH = 240;

/** Says what is wrong with arguments that have failed, so that a model can correct them. */
export function explain(rule: Rule, args: Value, run: Evaluation): string {
  const lines: string[] = [];
  try {
    const explainer = new Explainer(run);
    let repeats = 0;
    for (const problem of explainer.problems(rule, args, [])) {
      const line = `${placeOf(problem.path)}: ${explainer.word(problem)}`;
      if (lines.includes(line)) repeats++;
      else lines.push(line);
      if (lines.length > MAX_PROBLEMS || repeats > MAX_REPEATS) break;
    }
  } catch (error) {
    if (!(error instanceof TooMuchWork)) throw error;
  }
  return report(lines.length > 0 ? lines : [`${placeOf([])}: refused by a schema that is too intricate to say why`]);
}

class Explainer {
  private readonly finder: RuleFinder;
  private hintWork = MAX_HINT_WORK;

  constructor(private readonly run: Evaluation) {
    this.finder = new RuleFinder(run);
  }

  /** Lazy, so that no more problems are looked for than will be shown. */
  *problems(rule: Rule, value: Value, path: Path): Generator<Problem> {
    if (this.run.passes(rule, value)) return;
    this.run.spend(50 + path.length);
    const kind = kindOf(value);
    const choices = rule.constraints.find((each) => each.choices && !each.holds(value, this.run))?.choices;
    if (choices || !(rule.kinds & kind)) {
      yield { path, value, kinds: choices ? 0 : rule.kinds, choices: choices ?? [] };
      return;
    }
    this.run.enter();
    try {
      for (const text of this.ownProblems(rule, value)) yield { path, text };
      if (kind === OBJECT) yield* this.nameProblems(rule, value as Fields, path);
      yield* this.partProblems(rule, this.run.parts(rule, value), value, path);
      for (const [sub, because] of this.finder.alongside(rule, value)) {
        for (const problem of this.problems(sub, value, path)) {
          if (because === undefined) yield problem;
          else yield { path: problem.path, text: `${this.word(problem)} (because ${show(because)} is given)` };
        }
      }
      yield* this.unionProblems(rule.anyOf, value, path);
      yield* this.unionProblems(rule.oneOf, value, path);
      yield* this.ambiguity(rule.oneOf, value, path);
      yield* this.partProblems(rule, this.finder.unevaluatedParts(rule, value), value, path);
    } finally {
      this.run.leave();
    }
  }

  word(problem: Problem): string {
    this.run.spend(100 + 10 * problem.path.length);
    if ("text" in problem) return problem.text;
    const { kinds, choices, value, path } = problem;
    if (kinds === 0 && choices.length === 0) return "no value is allowed here";
    const text = `expected ${this.expectation(kinds, choices)}, got ${this.show(value)}`;
    if (typeof value !== "string") return text;
    if (kinds & kindInText(value, this.run)) {
      const parsed = parseText(value, path.length, this.run);
      if (parsed instanceof SyntaxError) return `${text}, which is broken or cut-off JSON; send the whole value`;
      if (parsed instanceof Error) return `${text}, which cannot be decoded: ${parsed.message}`;
    }
    return text + this.hint(value, choices);
  }

  private *ownProblems(rule: Rule, value: Value): Generator<string> {
    const kind = kindOf(value);
    for (const constraint of rule.constraints) {
      if (!(constraint.kinds & kind) || constraint.holds(value, this.run)) continue;
      const repeat = constraint.firstRepeat?.(value as Value[], this.run);
      const got = repeat ? `the same at [${repeat[0]}] and [${repeat[1]}]` : this.show(value);
      yield `expected ${constraint.expected}, got ${got}`;
    }
    const { pattern, contains, not } = rule;
    if (pattern && kind === STRING && this.run.matches(pattern, value as string) === false) {
      yield `expected a match for ${showPattern(pattern.source)}, got ${show(value)}`;
    }
    if (contains && Array.isArray(value) && !this.run.passesContains(contains, value)) {
      const count = value.filter((item) => this.run.passes(contains.rule, item)).length;
      const bound = count < contains.min ? `at least ${contains.min}` : `at most ${contains.max}`;
      yield `expected ${bound} of the items to be ${this.describe(contains.rule)}, got ${count}`;
    }
    if (not && this.run.surelyPasses(not, value)) yield `must not be ${this.describe(not)}, got ${this.show(value)}`;
  }

  private *nameProblems(rule: Rule, object: Fields, path: Path): Generator<Problem> {
    const keys = this.run.keysOf(object);
    this.run.spend(4 * rule.required.length);
    const required = new Set(rule.required);
    const strays = keys.filter((key) => !rule.properties?.has(key) && !required.has(key));
    for (const key of required) {
      if (Object.hasOwn(object, key)) continue;
      const sub = rule.properties?.get(key);
      const shape = sub && this.shape(sub);
      const [sent] = this.near(key, strays);
      const hint = sent === undefined ? "" : ` (is ${show(sent)} a misspelling of it?)`;
      yield { path: [...path, key], text: `required but missing${shape ? `; expected ${shape}` : ""}${hint}` };
    }
    if (!rule.propertyNames) return;
    for (const key of keys) {
      for (const problem of this.problems(rule.propertyNames, key, [...path, key])) {
        yield { path: problem.path, text: `not allowed as a property name: ${this.word(problem)}` };
      }
    }
  }

  private *partProblems(
    rule: Rule,
    parts: Iterable<[string | number, Rule]>,
    value: Value,
    path: Path,
  ): Generator<Problem> {
    for (const [key, sub] of parts) {
      const item = (value as Fields)[key] as Value;
      if (this.run.passes(sub, item)) continue;
      const at = [...path, key];
      if (sub.kinds !== 0 || rule.properties?.has(key as string)) yield* this.problems(sub, item, at);
      else if (typeof key === "number") yield { path: at, text: "no item is allowed at this position" };
      else yield { path: at, text: this.unknown(rule, key, value as Fields) };
    }
  }

  private unknown(rule: Rule, key: string, object: Fields): string {
    const names = [...(rule.properties?.keys() ?? [])];
    this.run.spend(names.length + rule.patternProperties.length);
    const hint = this.hint(
      key,
      names.filter((name) => !Object.hasOwn(object, name)),
    );
    const patterns = rule.patternProperties.slice(0, 3).map(([{ source }]) => `names matching ${showPattern(source)}`);
    const allowed = [...(names.length > 0 ? [listOf(names)] : []), ...patterns].join(", ");
    // Beside `unevaluatedProperties`, other subschemas allow more names.
    const isComplete = allowed !== "" && rule.additionalProperties;
    return `unknown property${hint || (isComplete ? `; the properties are ${allowed}` : "")}`;
  }

  private *unionProblems(branches: readonly Rule[], value: Value, path: Path): Generator<Problem> {
    if (branches.length === 0 || branches.some((branch) => this.run.passes(branch, value))) return;
    const likely = this.finder.likely(branches, value);
    if (likely.length === 1) return yield* this.problems(likely[0] as Rule, value, path);
    const failures = likely.map((branch) => firstFew(this.problems(branch, value, path)));
    const merged = this.merge(failures);
    if (merged) return yield merged;
    const closest = failures.sort((a, b) => a.length - b.length).slice(0, MAX_BRANCHES_SHOWN);
    const options = [...new Set(closest.map((problems) => this.option(problems, path)))];
    const numbered = options.map((option, i) => `(${i + 1}) ${option}`).join("; or ");
    yield { path, text: `fits none of the ${branches.length} alternatives. Correct one: ${numbered}` };
  }

  private *ambiguity(branches: readonly Rule[], value: Value, path: Path): Generator<Problem> {
    const passing = branches.filter((branch) => this.run.surelyPasses(branch, value));
    if (passing.length < 2) return;
    const fitted = passing.slice(0, MAX_BRANCHES_SHOWN).map((branch) => this.describe(branch));
    yield { path, text: `must fit exactly one alternative, but fits ${passing.length}: ${fitted.join("; ")}` };
  }

  /**
   * Merges the branches' failures if all have a mismatch at the same path, so that the message lists the types or the
   * tag's values.
   */
  private merge(failures: Problem[][]): Mismatch | undefined {
    const mismatches = failures.map((problems) => problems.filter((problem) => "kinds" in problem));
    for (const { path, value } of mismatches[0] ?? []) {
      this.run.spend(failures.length * (1 + path.length));
      const isHere = (other: Mismatch) =>
        other.path.length === path.length && other.path.every((key, i) => key === path[i]);
      const here = mismatches.flatMap((some) => some.find(isHere) ?? []);
      if (here.length < failures.length) continue;
      for (const { choices } of here) this.run.spend(4 * choices.length);
      const choices = [...new Set(here.flatMap((each) => each.choices))];
      return { path, value, choices, kinds: here.reduce((all, each) => all | each.kinds, 0) };
    }
    return undefined;
  }

  private option(problems: Problem[], path: Path): string {
    const place = (problem: Problem) => (problem.path.length > path.length ? `${placeOf(problem.path)}: ` : "");
    const text = problems.map((problem) => place(problem) + this.word(problem)).join(", and ");
    return cut(text, MAX_BRANCH_LENGTH);
  }

  private describe(rule: Rule): string {
    const required = rule.required.length > 0 ? [`an object with ${listOf(rule.required)}`] : [];
    const pattern = rule.pattern ? [`a match for ${showPattern(rule.pattern.source)}`] : [];
    const bounds = rule.constraints.flatMap(({ expected }) => expected || []);
    const shape = required.length > 0 ? undefined : this.shape(rule);
    this.run.spend(100 + rule.tags.length);
    const tags = rule.tags
      .slice(0, 3)
      .map(([key, tag]) => `with ${show(key)} being ${this.expectation(0, tag.choices ?? [])}`);
    return [shape ?? [], required, tags, pattern, bounds].flat().join(", ") || "a match for that subschema";
  }

  private shape(rule: Rule): string | undefined {
    const choices = rule.constraints.find((each) => each.choices)?.choices;
    const kinds = choices ? 0 : this.finder.kinds(rule);
    return kinds === ANY ? undefined : this.expectation(kinds, choices ?? []);
  }

  private expectation(kinds: number, choices: readonly unknown[]): string {
    for (const choice of choices.slice(0, 50)) if (typeof choice === "object") this.run.spendOn(choice);
    const words = choices.length === 0 ? [] : [(choices.length > 1 ? "one of " : "") + listOf(choices)];
    let left = kinds;
    for (const [name, bits] of TYPES) {
      if ((left & bits) === 0 || (name === "number" && (left & bits) === TYPES.get("integer"))) continue;
      left &= ~bits;
      words.push(name === "null" ? name : `${/^[aeiou]/.test(String(name)) ? "an" : "a"} ${name}`);
    }
    return words.join(" or ");
  }

  private show(value: Value): string {
    if (kindOf(value) === OBJECT) this.run.keysOf(value as Fields);
    return show(value);
  }

  private hint(wanted: string, names: readonly unknown[]): string {
    const near = this.near(wanted, names);
    return near.length > 0 ? `; did you mean ${near.map(show).join(" or ")}?` : "";
  }

  /** Names close to `wanted`. Comparing is quadratic in their length, so hints stop once `hintWork` is used up. */
  private near(wanted: string, names: readonly unknown[]): string[] {
    const work = names.length * (wanted.length + 8) ** 2;
    if (work > this.hintWork) return [];
    this.hintWork -= work;
    const short = names.filter((name): name is string => typeof name === "string" && name.length <= 128);
    return nearest(wanted, short);
  }
}

function firstFew(problems: Iterable<Problem>): Problem[] {
  const few: Problem[] = [];
  for (const problem of problems) if (few.push(problem) === 6) break;
  return few;
}

const showPattern = (source: string): string =>
  `/${cut(source, 200).replace(/\p{Cc}/gu, (unit) => show(unit).slice(1, -1))}/`;
