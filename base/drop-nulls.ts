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
