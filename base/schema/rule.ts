import type { Value } from "../../protocol/value.js";
import type { WorkMeter } from "./work-meter.js";

export type Fields = Record<string, Value>;

/** Kinds of value, as bits. No `type` names bytes, so only a schema without `type` admits them. */
export const NULL = 1;
export const BOOLEAN = 2;
const INTEGER = 4;
const FRACTION = 8;
export const STRING = 16;
export const ARRAY = 32;
export const OBJECT = 64;
const BYTES = 128;
export const NUMBER = INTEGER | FRACTION;
export const ANY = 255;

/** The kinds that each `type` admits. `number` comes before `integer`, which it includes. */
export const TYPES: ReadonlyMap<unknown, number> = new Map([
  ["string", STRING],
  ["number", NUMBER],
  ["integer", INTEGER],
  ["boolean", BOOLEAN],
  ["object", OBJECT],
  ["array", ARRAY],
  ["null", NULL],
]);

export function kindOf(value: unknown): number {
  if (typeof value === "string") return STRING;
  if (typeof value === "number") return Number.isInteger(value) ? INTEGER : FRACTION;
  if (typeof value === "boolean") return BOOLEAN;
  if (typeof value !== "object" || value === null) return NULL;
  if (Array.isArray(value)) return ARRAY;
  return ArrayBuffer.isView(value) ? BYTES : OBJECT;
}

/** A keyword that needs no subschema, such as `minimum` or `enum`. */
export interface Constraint {
  /** The kinds of value that this constraint applies to. */
  kinds: number;
  holds(value: Value, meter: WorkMeter): boolean;
  /** Completes "expected …". */
  expected: string;
  /** For `enum` and `const`. */
  choices?: readonly unknown[];
  /** For `uniqueItems`: the positions of the first two equal items. */
  firstRepeat?(items: Value[], meter: WorkMeter): [number, number] | undefined;
}

/** A compiled `pattern`. An untrusted schema's patterns run in linear time, and the application's own on the native engine. */
export interface Pattern {
  readonly source: string;
  /** What matching this text costs at worst. Infinity for a pattern that could not be compiled. */
  workFor(text: string): number;
  test(text: string): boolean | undefined;
  /** Called in place of `test` when the match costs too much. */
  skip?(): void;
}

const NONE: readonly never[] = [];

/**
 * One compiled subschema. Every rule has the same fields, which keeps the evaluator fast. A new rule admits everything.
 */
export class Rule {
  kinds = ANY;
  constraints: readonly Constraint[] = NONE;
  pattern: Pattern | undefined = undefined;

  properties: ReadonlyMap<string, Rule> | undefined = undefined;
  /** The properties that have one allowed value. They tell a union's branches apart, so they are tried first. */
  tags: readonly (readonly [string, Constraint])[] = NONE;
  patternProperties: readonly (readonly [Pattern, Rule])[] = NONE;
  additionalProperties: Rule | undefined = undefined;
  propertyNames: Rule | undefined = undefined;
  required: readonly string[] = NONE;

  prefixItems: readonly Rule[] = NONE;
  items: Rule | undefined = undefined;
  contains: { rule: Rule; min: number; max: number } | undefined = undefined;

  /** Whether any of the fields below is set. */
  composite = false;
  /** A keyword could not be compiled and is left out, so a value that passes this rule may still be invalid. */
  incomplete = false;
  /** `allOf`, and the targets of references. */
  allOf: readonly Rule[] = NONE;
  anyOf: readonly Rule[] = NONE;
  oneOf: readonly Rule[] = NONE;
  not: Rule | undefined = undefined;
  condition: { test: Rule; met: Rule; unmet: Rule } | undefined = undefined;
  /** What else must hold when a property is present. */
  dependents: readonly (readonly [string, Rule])[] = NONE;
  unevaluatedProperties: Rule | undefined = undefined;
  unevaluatedItems: Rule | undefined = undefined;
}
