import type { JsonSchema } from "../../../protocol/tool.js";
import { isRecord } from "../../../protocol/value.js";
import { both, either, propertiesOf, requiredOf, withNote } from "./merge-schemas.js";

/** A tool's arguments, as every provider wants them described. */
export interface ObjectSchema {
  type: "object";
  properties: Record<string, unknown>;
  required?: string[];
  [keyword: string]: unknown;
}

const NOT_AT_ROOT = ["not", "enum", "const", "if", "then", "else"];

/**
 * Rewrites a portable schema as an object schema with no `allOf`, `anyOf` or `oneOf` at its root. Returns `undefined`
 * if the schema allows no object.
 */
export function objectRoot(schema: JsonSchema, losses: Set<string>): ObjectSchema | undefined {
  const flat = flatten(schema, losses);
  if (!flat) return undefined;
  const properties = new Map(propertiesOf(flat));
  for (const name of requiredOf(flat)) if (!properties.has(name)) properties.set(name, {});
  return { ...flat, type: "object", properties: Object.fromEntries(properties) };
}

function flatten(schema: JsonSchema, losses: Set<string>): JsonSchema | undefined {
  if (schema.type !== undefined && ![schema.type].flat().includes("object")) return undefined;
  const { allOf, anyOf, oneOf, ...own } = schema;
  const flattenEach = (list: unknown) =>
    [list].flat().flatMap((part) => (isRecord(part) ? [flatten(part, losses)] : []));
  for (const keyword of NOT_AT_ROOT.filter((keyword) => keyword in own)) {
    losses.add(`the "${keyword}" at its root is dropped`);
    delete own[keyword];
  }
  const parts = flattenEach(allOf);
  if (!parts.every(isRecord)) return undefined;
  const notes: string[] = [];
  for (const choice of [anyOf, oneOf].filter(Boolean)) {
    const forms = flattenEach(choice).filter(isRecord);
    if (forms.length === 0) return undefined;
    parts.push(forms.length === 1 ? both(forms) : either(forms));
    if (forms.length === 1) continue;
    losses.add("the alternatives at its root are merged into one object");
    notes.push(`Give the arguments of one of these forms: ${forms.map(describeForm).join(" or ")}.`);
  }
  return notes.reduce(withNote, both([...parts, own]));
}

/** Describes one alternative's properties, such as `{ action: "move", to, force? }`. */
function describeForm(form: JsonSchema): string {
  const required = new Set(requiredOf(form));
  const properties = new Map(propertiesOf(form));
  const fields = [...new Set([...properties.keys(), ...required])].map((name) => {
    const property = properties.get(name);
    const fixed = isRecord(property) && "const" in property ? `: ${JSON.stringify(property.const)}` : "";
    return `${name}${required.has(name) ? "" : "?"}${fixed}`;
  });
  return `{ ${fields.join(", ")} }`;
}
