// These functions take schemas whose keywords are well formed. A merged schema may allow more than its parts do.
import type { JsonSchema } from "../../../protocol/tool.js";
import { isRecord } from "../../../protocol/value.js";

export const propertiesOf = ({ properties }: JsonSchema): [string, unknown][] =>
  isRecord(properties) ? Object.entries(properties) : [];

export const requiredOf = ({ required }: JsonSchema): string[] => (Array.isArray(required) ? required : []);

/** Adds a note to the description, to tell the model of a constraint whose keyword was dropped. */
export function withNote(schema: JsonSchema, note: string): JsonSchema {
  return { ...schema, description: schema.description ? `${schema.description}\n${note}` : note };
}

/** One schema for values that fit all of `parts`. Where the parts disagree on a keyword, the last part wins. */
export function both(parts: JsonSchema[]): JsonSchema {
  const merged: JsonSchema = Object.fromEntries(parts.flatMap((part) => Object.entries(part)));
  if (merged.properties) merged.properties = joinProperties(parts, "allOf");
  if (merged.required) merged.required = [...new Set(parts.flatMap(requiredOf))];
  // One part's `additionalProperties` would refuse the other parts' properties.
  if (parts.filter((part) => part.properties).length > 1) delete merged.additionalProperties;
  return merged;
}

/** One object schema for values that fit any of `forms`. */
export function either(forms: JsonSchema[]): JsonSchema {
  const needs = forms.map((form) => new Set(requiredOf(form)));
  const required = [...(needs[0] ?? [])].filter((name) => needs.every((names) => names.has(name)));
  return { properties: joinProperties(forms, "anyOf"), ...(required.length > 0 && { required }) };
}

function joinProperties(parts: JsonSchema[], keyword: "allOf" | "anyOf"): JsonSchema {
  const variants = new Map<string, Map<string, unknown>>();
  for (const [name, schema] of parts.flatMap(propertiesOf)) {
    variants.set(name, (variants.get(name) ?? new Map()).set(JSON.stringify(schema), schema));
  }
  const join = (schemas: unknown[]): unknown => (schemas.length === 1 ? schemas[0] : { [keyword]: schemas });
  return Object.fromEntries([...variants].map(([name, schemas]) => [name, join([...schemas.values()])]));
}
