import { References, type Resource } from "../../../base/schema/references.js";
import { TYPES } from "../../../base/schema/rule.js";
import { TooMuchWork, WorkMeter } from "../../../base/schema/work-meter.js";
import { sizeOf } from "../../../base/values.js";
import type { JsonSchema } from "../../../protocol/tool.js";
import { isRecord } from "../../../protocol/value.js";
import { both, withNote } from "./merge-schemas.js";

/**
 * A schema that providers take, and the constraints that were lost on the way. The server still checks the original.
 */
export interface Rewritten {
  schema: JsonSchema;
  losses: Set<string>;
}

/**
 * How many levels of references to inline. Definitions that refer to each other grow fast, so each depth is tried until
 * one fits.
 */
const REFERENCE_DEPTHS = [16, 4, 2, 1, 0];
const MAX_NESTING = 32;
/** Inlining references may make a schema this many times its size, plus `ALLOWANCE` bytes. */
const MAX_GROWTH = 8;
const ALLOWANCE = 8192;

const isText = (value: unknown): boolean => typeof value === "string";
const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && Number(value) >= 0;
const isSet = (value: unknown, isMember: (member: unknown) => boolean): boolean =>
  Array.isArray(value) && value.every(isMember) && new Set(value).size === value.length;
const each = (keywords: string, test: (value: unknown) => boolean) =>
  keywords.split(" ").map((keyword) => [keyword, test] as const);

/** The keywords that hold no schema, each with what 2020-12 asks of its value. */
const PLAIN = new Map<string, (value: unknown) => boolean>([
  ...each("title description format pattern contentEncoding contentMediaType", isText),
  ...each("minimum maximum exclusiveMinimum exclusiveMaximum", Number.isFinite),
  ...each("minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties", isCount),
  ...each("uniqueItems deprecated", (value) => typeof value === "boolean"),
  ...each("const default", () => true),
  ...each("enum examples", (value) => Array.isArray(value) && value.length > 0),
  ["multipleOf", (value) => Number.isFinite(value) && Number(value) > 0],
  ["required", (value) => isSet(value, isText)],
  ["dependentRequired", (value) => isRecord(value) && Object.values(value).every((names) => isSet(names, isText))],
  ["type", (value) => TYPES.has(value) || (isSet(value, (name) => TYPES.has(name)) && String(value) !== "")],
]);
const HOLD_ONE = new Set("items contains not if then else propertyNames additionalProperties".split(" "));
const HOLD_LIST = new Set(["allOf", "anyOf", "oneOf", "prefixItems"]);
const HOLD_NAMED = new Set(["properties", "patternProperties", "dependentSchemas"]);
/**
 * Keywords that constrain values but have no portable form, so dropping them is reported. Unknown keywords are dropped
 * silently.
 */
const UNPORTABLE = new Set(["dependencies", "$dynamicRef", "$recursiveRef"]);

/**
 * Rebuilds a schema from well-formed 2020-12 keywords alone, without references.
 * @throws TooMuchWork if the schema is too intricate to read.
 */
export function portableSchema(schema: JsonSchema): Rewritten {
  const bytesLeft = MAX_GROWTH * sizeOf(schema) + ALLOWANCE;
  const references = new References(schema, false, new WorkMeter());
  for (const depth of REFERENCE_DEPTHS) {
    const writer = new Writer(references, depth, bytesLeft);
    const written = writer.write(schema, references.root, 0);
    if (writer.bytesLeft >= 0) return { schema: written, losses: writer.losses };
  }
  throw new TooMuchWork();
}

class Writer {
  readonly losses = new Set<string>();
  readonly #open: unknown[] = [];
  #followed = 0;

  constructor(
    private readonly references: References,
    private readonly maxFollowed: number,
    public bytesLeft: number,
  ) {}

  write(given: unknown, outer: Resource, depth: number): JsonSchema {
    this.bytesLeft -= 8;
    if (given === true || this.bytesLeft < 0) return {};
    if (given === false) return { not: {} };
    if (!isRecord(given)) return this.#lose("something that is not a schema stands where one belongs");
    if (depth > MAX_NESTING) return this.#lose(`what is nested more than ${MAX_NESTING} deep is not described`);
    const resource = this.references.resourceOf(given, outer);
    const inner = (schema: unknown): JsonSchema => this.write(schema, resource, depth + 1);
    let schema: JsonSchema = {};
    this.#open.push(given);
    for (const [keyword, value] of Object.entries(withModernTuple(given))) {
      this.bytesLeft -= keyword.length + (PLAIN.has(keyword) ? sizeOf(value) : 0);
      const written = this.#keyword(keyword, value, inner);
      if (written !== undefined) schema[keyword] = written;
    }
    if (given.$ref !== undefined) schema = both([this.#follow(given.$ref, resource, depth), schema]);
    this.#open.pop();
    // OpenAI refuses an array without `items`, even a tuple.
    if ([schema.type].flat().includes("array")) schema.items ??= {};
    const { pattern, ...rest } = schema;
    return typeof pattern !== "string" || isPortable(pattern) ? schema : withNote(rest, `Must match ${pattern}`);
  }

  #keyword(keyword: string, value: unknown, inner: (schema: unknown) => JsonSchema): unknown {
    if (PLAIN.get(keyword)?.(value)) return value;
    if (keyword === "additionalProperties" && typeof value === "boolean") return value;
    if (HOLD_ONE.has(keyword)) return inner(value);
    if (HOLD_LIST.has(keyword) && Array.isArray(value) && value.length > 0) return value.map(inner);
    if (HOLD_NAMED.has(keyword) && isRecord(value)) {
      const names = Object.keys(value);
      for (const name of names) this.bytesLeft -= name.length;
      if (keyword !== "patternProperties" || names.every(isPortable)) {
        return Object.fromEntries(names.map((name) => [name, inner(value[name])]));
      }
    }
    const known = [PLAIN, HOLD_LIST, HOLD_NAMED, UNPORTABLE].some((keywords) => keywords.has(keyword));
    if (known) this.#lose(`a "${keyword}" that providers would refuse is dropped`);
    return undefined;
  }

  #follow(reference: unknown, from: Resource, depth: number): JsonSchema {
    if (typeof reference !== "string") return this.#lose("a reference that is not a string is dropped");
    const target = this.references.resolve(reference, from);
    if (!target) return this.#lose("a reference that leads nowhere is dropped");
    const { schema, resource } = target;
    if (this.#open.includes(schema)) {
      this.#lose("a recursive reference is cut where it repeats");
      const type = isRecord(schema) && TYPES.has(schema.type) ? { type: schema.type } : {};
      return withNote(type, "Has the same shape as the value of this kind that encloses it.");
    }
    if (this.#followed >= this.maxFollowed) return this.#lose("its references are too many to write out in full");
    this.#followed++;
    const written = this.write(schema, resource, depth);
    this.#followed--;
    return written;
  }

  #lose(what: string): JsonSchema {
    this.losses.add(what);
    return {};
  }
}

/** Rewrites draft-07's tuple as 2020-12's `prefixItems`, and "no further items" as `maxItems`. */
function withModernTuple(schema: JsonSchema): JsonSchema {
  const { items, additionalItems = true, prefixItems, ...rest } = schema;
  const [first, others = true] = Array.isArray(items) ? [items, additionalItems] : [prefixItems, items];
  if (!Array.isArray(first)) return schema;
  const length = others === false ? { maxItems: first.length } : {};
  return { ...length, ...rest, ...(first.length > 0 && { prefixItems: first }), items: others || true };
}

/** Providers compile patterns with engines that lack look-around, named groups or Unicode properties. */
function isPortable(pattern: string): boolean {
  if (/\(\?[^:]|\\[pPkc1-9]|\\u\{|\[\^?\]/.test(pattern)) return false;
  try {
    new RegExp(pattern, "u");
    return true;
  } catch {
    return false;
  }
}
