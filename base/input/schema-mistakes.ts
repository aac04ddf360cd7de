// Mistakes in a developer's JSON Schema that would leave arguments unchecked without anyone noticing.
import type { JsonSchema } from "../../protocol/tool.js";
import { isRecord } from "../../protocol/value.js";
import { nearest } from "../nearest.js";
import { HOLD_SCHEMAS, NAME_SCHEMAS } from "../schema/references.js";
import { TYPES } from "../schema/rule.js";
import { type Path, placeOf, show } from "../schema/wording.js";
import { compileOwn } from "./json-schema.js";

const CHECKING = [
  ...HOLD_SCHEMAS,
  ...NAME_SCHEMAS,
  ...`type enum const pattern required multipleOf minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength
    minItems maxItems uniqueItems minContains maxContains minProperties maxProperties dependentRequired $ref
    $dynamicRef`.split(/\s+/),
];
/** Keywords that check nothing, and whose values may look like schemas or whose names look like misspellings. */
const FREE = /^(x-.*|default|examples?|contentSchema|contentEncoding|contentMediaType|discriminator|enum[A-Z_].*|_.*)$/;
/** Keywords that check nothing, and that hold a text or a flag. */
const ANNOTATIONS =
  /^(\$(schema|id|anchor|dynamicAnchor|comment)|title|description|format|deprecated|readOnly|writeOnly)$/;
/** What other libraries call JSON Schema's keywords. */
const ALIASES = new Map(
  Object.entries({
    min: "minimum",
    max: "maximum",
    regex: "pattern",
    choices: "enum",
    fields: "properties",
    ref: "$ref",
  }),
);
const SINCE_2019 = /^(prefixItems|unevaluated.*|dependent(Required|Schemas)|m(in|ax)Contains|\$dynamicRef)$/;

/** The first mistake in a JSON Schema, beginning with its place under `name`, or `undefined` if there is none. */
export function mistakeIn(name: string, schema: JsonSchema): string | undefined {
  const paths = new Map<unknown, Path>([[schema, [name]]]);
  for (const [value, path] of paths) {
    const foreign = foreignValue(value, path);
    if (foreign) return `${placeOf(path)} ${foreign}`;
    if (typeof value !== "object" || value === null) continue;
    for (const [key, child] of Object.entries(value)) {
      if (Object(child) === child && !paths.has(child))
        paths.set(child, [...path, Array.isArray(value) ? Number(key) : key]);
    }
  }

  const mistakes: string[] = [];
  const note = (reason: string, at: JsonSchema) => mistakes.push(`${placeOf(paths.get(at) ?? [name])}: ${reason}`);
  const subschemas = new Set<unknown>();
  const { sources } = compileOwn(schema, (reason, at, isMalformed) => isMalformed && note(reason, at));
  for (const source of sources.values()) subschemas.add(source.schema);
  const draft7 = /draft-0/.test(String(schema.$schema));
  for (const subschema of subschemas as Set<JsonSchema>) {
    for (const [key, value] of Object.entries(subschema)) {
      const reason = value === undefined ? undefined : ignoredKeyword(key, value, subschemas.has(value), draft7);
      if (reason) note(reason, subschema);
    }
  }
  const keys = Object.keys(schema).filter((key) => !FREE.test(key) && !ANNOTATIONS.test(key));
  if (keys.length > 0 && !keys.some((key) => CHECKING.includes(key))) note(notAKeyword(keys[0] ?? ""), schema);
  return mistakes[0];
}

/** Says what a value is, if it is something that JSON cannot hold, such as a zod schema. */
function foreignValue(value: unknown, path: Path): string | undefined {
  const fields = Object(value);
  const isPlain =
    typeof value === "object" && (Array.isArray(value) || !Object.getPrototypeOf(Object.getPrototypeOf(value) ?? {}));
  if (isPlain ? Object.keys(fields).includes("~standard") : "~standard" in fields || "_def" in fields) {
    const remedy = path.length === 2 ? "Wrap the fields in z.object({ … })" : "Use z.object({ … }) for the whole input";
    return `is a validation library's schema, which JSON Schema cannot hold. ${remedy}`;
  }
  if (typeof value === "function") return "is a function, which JSON Schema cannot hold";
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  return isPlain || tag === "Object" || "toJSON" in fields ? undefined : `is a ${tag}, which JSON Schema cannot hold`;
}

/** Why a keyword that was surely meant to check something would be ignored. Other unknown keywords are allowed. */
function ignoredKeyword(key: string, value: unknown, isReferred: boolean, draft7: boolean): string | undefined {
  if (draft7 && SINCE_2019.test(key)) return `"${key}" is not in draft-07, which $schema names`;
  if (CHECKING.includes(key) || FREE.test(key) || isReferred) return undefined;
  if (isRecord(value) && (ANNOTATIONS.test(key) || looksLikeSchema(value))) return notAKeyword(key);
  if (ANNOTATIONS.test(key)) return undefined;
  // `nearest` also offers names that merely contain the key, and short names are all alike.
  const isSlip = (keyword: string) =>
    Math.abs(keyword.length - key.length) <= (keyword.length > 6 ? 2 : keyword.length > 3 ? 1 : 0) &&
    keyword[0] === key[0]?.toLowerCase();
  const meant = ALIASES.get(key) ?? (key.length > 3 ? nearest(key, CHECKING).find(isSlip) : undefined);
  return meant && `${show(key)} is not a JSON Schema keyword. Did you mean "${meant}"?`;
}

function looksLikeSchema(value: JsonSchema): boolean {
  return (
    [value.type].flat().some((type) => TYPES.has(type)) ||
    ["enum", "$ref", "anyOf", "oneOf", "properties"].some((key) => key in value)
  );
}

const notAKeyword = (key: string): string =>
  `${show(key)} would check nothing here. Arguments go in { type: "object", properties: { … } }`;
