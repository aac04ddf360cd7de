import type { JsonSchema } from "../../protocol/tool.js";
import type { Value } from "../../protocol/value.js";
import { canonical } from "../values.js";
import { ANY, ARRAY, type Constraint, kindOf, NUMBER, OBJECT, STRING } from "./rule.js";
import { show } from "./wording.js";
import type { WorkMeter } from "./work-meter.js";

type Test<T> = (value: T, bound: number, meter: WorkMeter) => boolean;
type Bound = readonly [keyword: string, kinds: number, wording: string, test: Test<never>];

const ofNumber = (keyword: string, wording: string, test: Test<number>): Bound => [keyword, NUMBER, wording, test];
const ofString = (keyword: string, wording: string, test: Test<string>): Bound => [keyword, STRING, wording, test];
const ofArray = (keyword: string, wording: string, test: Test<Value[]>): Bound => [keyword, ARRAY, wording, test];
const ofObject = (keyword: string, wording: string, test: Test<object>): Bound => [keyword, OBJECT, wording, test];

const BOUNDS = [
  ofNumber("minimum", "at least #", (value, min) => value >= min),
  ofNumber("maximum", "at most #", (value, max) => value <= max),
  ofNumber("exclusiveMinimum", "more than #", (value, min) => value > min),
  ofNumber("exclusiveMaximum", "less than #", (value, max) => value < max),
  ofNumber("multipleOf", "a multiple of #", isMultiple),
  ofString("minLength", "a length of at least #", isAsLongAs),
  ofString("maxLength", "a length of at most #", (text, max, meter) => !isAsLongAs(text, max + 1, meter)),
  ofArray("minItems", "a length of at least #", (items, min) => items.length >= min),
  ofArray("maxItems", "a length of at most #", (items, max) => items.length <= max),
  ofObject("minProperties", "# or more properties", (object, min, meter) => meter.keysOf(object).length >= min),
  ofObject("maxProperties", "# or fewer properties", (object, max, meter) => meter.keysOf(object).length <= max),
];

const UNIQUE: Constraint = {
  kinds: ARRAY,
  holds: (items: Value[], meter) => firstRepeat(items, meter) === undefined,
  expected: "items that all differ",
  firstRepeat,
};

/** Reports a keyword that cannot be compiled and is left out. */
export type Skip = (reason: string) => undefined;

/** The keywords of a schema that test a value directly. */
export function constraintsOf(given: JsonSchema, meter: WorkMeter, skip: Skip): Constraint[] {
  const schema = withExclusiveBounds(given);
  const constraints: Constraint[] = [];
  if (schema.const !== undefined) constraints.push(among([schema.const], meter));
  if (Array.isArray(schema.enum)) constraints.push(among(schema.enum, meter));
  else if (schema.enum !== undefined) skip(malformed("enum", "an array", schema.enum));
  for (const [keyword, kinds, wording, test] of BOUNDS) {
    const bound = numberAt(schema, keyword, skip);
    if (bound === undefined) continue;
    if (keyword === "multipleOf" && bound <= 0) {
      skip(malformed(keyword, "above zero", bound));
      continue;
    }
    const holds = (value: Value, meter: WorkMeter) => test(value as never, bound, meter);
    constraints.push({ kinds, holds, expected: wording.replace("#", String(bound)) });
  }
  const { uniqueItems = false } = schema;
  if (uniqueItems === true) constraints.push(UNIQUE);
  else if (uniqueItems !== false) skip(malformed("uniqueItems", "true or false", uniqueItems));
  meter.spend(constraints.length * 10);
  return constraints;
}

/** Draft-04 and OpenAPI 3.0 write `exclusiveMinimum: true` beside `minimum`. Later drafts give the bound itself. */
function withExclusiveBounds(schema: JsonSchema): JsonSchema {
  const { minimum, maximum, exclusiveMinimum: low, exclusiveMaximum: high } = schema;
  if (typeof low !== "boolean" && typeof high !== "boolean") return schema;
  const bound = (flag: unknown, plain: unknown) => (flag === true ? plain : flag === false ? undefined : flag);
  // Inheriting copies nothing, however many keys an untrusted schema has.
  const bounds = {
    exclusiveMinimum: { value: bound(low, minimum) },
    exclusiveMaximum: { value: bound(high, maximum) },
  };
  return Object.create(schema, bounds);
}

export function numberAt(schema: JsonSchema, keyword: string, skip: Skip): number | undefined {
  const value = schema[keyword];
  if (value === undefined || (typeof value === "number" && Number.isFinite(value))) return value;
  return skip(malformed(keyword, "a number", value));
}

export function malformed(keyword: string, expected: string, given: unknown): string {
  return `"${keyword}" must be ${expected}, not ${show(given)}`;
}

function firstRepeat(items: Value[], meter: WorkMeter): [number, number] | undefined {
  const positions = new Map<string, number>();
  for (const [position, item] of items.entries()) {
    const key = keyOf(item, meter);
    const earlier = positions.get(key);
    if (earlier !== undefined) return [earlier, position];
    positions.set(key, position);
  }
  return undefined;
}

function among(choices: readonly unknown[], meter: WorkMeter): Constraint {
  const kinds = choices.reduce<number>((all, choice) => all | kindOf(choice), 0);
  const isFew = choices.length <= 16 && choices.every((choice) => typeof choice !== "object" || choice === null);
  const keys = isFew ? undefined : new Set(choices.map((choice) => keyOf(choice, meter)));
  const holds = (value: Value, meter: WorkMeter): boolean => {
    if (keys) return (kindOf(value) & kinds) !== 0 && keys.has(keyOf(value, meter));
    if (typeof value === "string") meter.spend(value.length >> 6);
    return choices.includes(value);
  };
  return { kinds: ANY, holds, expected: "", choices };
}

/**
 * A key that is equal for equal values. The prefix makes V8 hash a number as a string, with a random seed, so that an
 * attacker cannot choose values that collide.
 */
function keyOf(value: unknown, meter: WorkMeter): string {
  meter.spendOn(value);
  return typeof value === "string" ? `"${value}` : `=${canonical(value)}`;
}

/**
 * Whether the text has at least `length` code points, which is how JSON Schema measures. Most texts need no counting.
 */
function isAsLongAs(text: string, length: number, meter: WorkMeter): boolean {
  if (text.length < length) return false;
  if (text.length >= 2 * length) return true;
  meter.spend(text.length >> 3);
  let points = 0;
  for (let i = 0; i < text.length; points++) i += (text.codePointAt(i) ?? 0) > 0xffff ? 2 : 1;
  return points >= length;
}

/** Compares decimal digits, because in binary floating point 0.3 is not a multiple of 0.1. */
function isMultiple(value: number, step: number, meter: WorkMeter): boolean {
  if (Number.isSafeInteger(value) && Number.isSafeInteger(step)) return value % step === 0;
  if (!Number.isFinite(value)) return false;
  const [digits, exponent] = decimal(value);
  const [stepDigits, stepExponent] = decimal(step);
  const shift = Math.abs(exponent - stepExponent);
  meter.spend(40 + shift);
  const scale = 10n ** BigInt(shift);
  return (exponent > stepExponent ? (digits * scale) % stepDigits : digits % (stepDigits * scale)) === 0n;
}

function decimal(value: number): [digits: bigint, exponent: number] {
  const [mantissa = "", exponent] = Math.abs(value).toExponential().split("e");
  const digits = mantissa.replace(".", "");
  return [BigInt(digits), Number(exponent) - digits.length + 1];
}
