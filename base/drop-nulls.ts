import * as z from "zod/mini";
import { isRecord } from "../protocol/value.js";

/** The fields in which `null` is data. In any other field it means "absent", which is how many languages write that. */
const VALUE_FIELDS = ["args", "output", "data", "update"];

/** Deletes the `null` fields of a frame, or of an object within a frame, in place. */
export function dropNulls(fields: Record<string, unknown>): Record<string, unknown> {
  for (const key in fields) {
    const field = fields[key];
    if (VALUE_FIELDS.includes(key)) continue;
    if (field === null) delete fields[key];
    else if (key === "error" && isRecord(field)) for (const name in field) field[name] ??= undefined;
  }
  return fields;
}

/** What is wrong with `data`, in a few words, or `undefined` if it is valid. */
export function problemWith(schema: z.core.$ZodType, data: unknown): string | undefined {
  if (z.validate(schema, data)) return undefined;
  const issue = z.safeParse(schema, data).error?.issues[0];
  const fault = issue && "expected" in issue ? `should be of type ${issue.expected}` : `is not valid (${issue?.code})`;
  return `${issue?.path.join(".") || "it"} ${fault}`;
}
