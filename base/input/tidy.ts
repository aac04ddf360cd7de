import { isRecord } from "../../protocol/value.js";

export const HOLDS_SCHEMAS =
  /^((all|any|one)Of|not|if|then|else|items|contains|propertyNames|(prefix|additional|unevaluated)(Items|Properties))$/;
export const NAMES_SCHEMAS = /^(properties|patternProperties|dependen(cies|tSchemas|tRequired)|\$defs|definitions)$/;
export const HOLDS_NUMBER = /^((min|max)(imum|Length|Items|Properties|Contains)|exclusiveM(in|ax)imum|multipleOf)$/;
const SINCE_2019 = /^(prefixItems|unevaluated|dependent|m..Contains)/;
const isType = (name: unknown) => /^(string|number|integer|boolean|object|array|null)$/.test(name as string);
const isNames = (names: unknown) => Array.isArray(names) && names.every((name) => typeof name === "string");

/**
 * Takes out of a private copy whatever would make the validator stricter than the server, such as `format`.
 * Under an unknown keyword, which a `$ref` may lead into, nothing is `known` to be a schema.
 * @throws TypeError for a schema that cannot be used
 */
export function tidy(schema: unknown, draft7: boolean, known = true): unknown {
  if (!isRecord(schema)) {
    if (known && typeof schema !== "boolean") throw new TypeError();
    return schema;
  }
  for (const [key, value] of Object.entries(schema)) {
    const isAnnotation = /^(format|id)$/.test(key) && (known || typeof value === "string");
    const isOtherDraft = draft7 ? SINCE_2019.test(key) || (schema.$ref && key === "$id") : key === "dependencies";
    if (isAnnotation || isOtherDraft || (key === "prefixItems" && Array.isArray(schema.items))) delete schema[key];
    else if (known && isMalformed(key, value)) throw new TypeError();
    else if (NAMES_SCHEMAS.test(key)) {
      for (const part of Object.values(Object(value))) {
        if (!(key.startsWith("dependen") && isNames(part))) tidy(part, draft7, known);
      }
    } else if (key !== "const" && key !== "enum") {
      for (const part of [value].flat()) tidy(part, draft7, known && HOLDS_SCHEMAS.test(key));
    }
  }
  return schema;
}

function isMalformed(key: string, value: unknown): boolean {
  const isList = Array.isArray(value);
  if (key === "type") return isList ? value.length === 0 || !value.every(isType) : !isType(value);
  if (key === "required") return !isNames(value);
  if (key === "pattern" || key === "$ref") return typeof value !== "string";
  if (HOLDS_NUMBER.test(key)) return typeof value !== "number" || (key === "multipleOf" && value <= 0);
  if (NAMES_SCHEMAS.test(key)) return !isRecord(value);
  if (/^(enum|prefixItems|(all|any|one)Of)$/.test(key))
    return !isList || (/(any|one)Of/.test(key) && value.length === 0);
  if (key === "uniqueItems") return typeof value !== "boolean";
  // The validator knows neither, and ignoring a reference can make a schema stricter.
  return key === "$dynamicRef" || key === "$recursiveRef" || (isList && key !== "items" && HOLDS_SCHEMAS.test(key));
}
