import type { Schema } from "@cfworker/json-schema";
import { isRecord } from "../../protocol/value.js";
import { HOLDS_NUMBER, HOLDS_SCHEMAS, NAMES_SCHEMAS } from "./tidy.js";

type Test = (value: unknown) => boolean;

const QUICK = /^(properties|items|additionalProperties|anyOf|(min|max)(imum|Length|Items)|\$defs|definitions)$/;

/** Accepts most valid arguments of a simple schema at a fraction of the validator's cost. False means "not sure". */
export function quickTest(schema: Schema | boolean | Schema[] = true): Test {
  if (!isRecord(schema)) return () => schema === true;
  const isSlow = (key: string) =>
    !QUICK.test(key) &&
    (/^(\$ref|const|pattern|uniqueItems)$/.test(key) ||
      [HOLDS_SCHEMAS, NAMES_SCHEMAS, HOLDS_NUMBER].some((keys) => keys.test(key)));
  if (Object.keys(schema).some(isSlow)) return () => false;
  const { type, enum: choices, required = [], minimum = -Infinity, maximum = Infinity } = schema as Schema;
  const { minLength = 0, maxLength = Infinity, minItems = 0, maxItems = Infinity, ...rest } = schema as Schema;
  const [string, number, integer, boolean, object, array, nil] = "string number integer boolean object array null"
    .split(" ")
    .map((name) => !type || type.includes(name as never));
  const properties = new Map(Object.entries(rest.properties ?? {}).map(([key, part]) => [key, quickTest(part)]));
  const additional = quickTest(rest.additionalProperties);
  const items = quickTest(rest.items as Schema);
  const branches = rest.anyOf?.map((branch) => quickTest(branch));
  return (value) => {
    if (choices?.includes(value) === false || branches?.some((test) => test(value)) === false) return false;
    // A string has at least half as many characters as its length.
    if (typeof value === "string") return !!string && value.length >= 2 * minLength - 1 && value.length <= maxLength;
    if (typeof value === "number")
      return !!(number || (integer && value % 1 === 0)) && value >= minimum && value <= maximum;
    if (Array.isArray(value))
      return !!array && value.length >= minItems && value.length <= maxItems && value.every(items);
    if (!isRecord(value)) return !!(value === null ? nil : typeof value === "boolean" ? boolean : !type);
    for (const key of required) if (!Object.hasOwn(value, key)) return false;
    for (const key in value) if (!(properties.get(key) ?? additional)(value[key])) return false;
    return !!object;
  };
}
