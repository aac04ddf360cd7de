// The JSON Schema of a zod schema, in which dates and big integers have a JSON form, and the way back from that form.
import { type $ZodStringFormatDef, type $ZodType, type $ZodTypes, toJSONSchema } from "zod/v4/core";
import type { JsonSchema } from "../../protocol/tool.js";
import { isRecord, type Value } from "../../protocol/value.js";
import { Evaluation } from "../schema/evaluate.js";
import type { Rule } from "../schema/rule.js";
import { type Path, placeOf } from "../schema/wording.js";
import { setOwn } from "../values.js";
import { compileOwn, UNLIMITED } from "./json-schema.js";

/** How a type that JSON lacks is written. `read` gives back what it cannot convert, for zod to refuse. */
interface JsonForm {
  schema: JsonSchema;
  read?(value: unknown): unknown;
}

/** A time without a zone is refused, since the model and the tool may be in different zones. */
const ISO_DATE = String.raw`^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$`;

const FORMS: Record<string, JsonForm> = {
  date: { schema: { type: "string", format: "date-time", pattern: ISO_DATE }, read: readDate },
  "coerced date": { schema: { type: ["string", "number"], format: "date-time" } },
  bigint: {
    schema: { type: ["integer", "string"], pattern: String.raw`^-?\d{1,1000}$` },
    read: (value) => (typeof value === "string" || Number.isSafeInteger(value) ? BigInt(value as string) : value),
  },
};

const WITHOUT_FORM = ["set", "map", "symbol", "function", "nan", "file"];
/** The classes that arguments can be instances of. */
const SENDABLE = ["Uint8Array", "Buffer", "Object", "Array"];

/** A temporary keyword, which says what type of zod's a subschema came from. */
const MARK = "~toolferry";
const PREPROCESSED = "preprocessed";

const readers = new WeakMap<object, (args: unknown) => unknown>();

/**
 * What a model must send for a zod schema. What JSON Schema cannot express, such as bytes or a refinement, is left for
 * zod to check where the tool runs.
 * @throws TypeError for a type that no argument could have
 */
export function jsonSchemaOfZod(schema: $ZodType): JsonSchema {
  let preprocesses = false;
  const json = toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      dropFlaggedPatterns(zodSchema, jsonSchema);
      const mark = markOf(zodSchema);
      preprocesses ||= mark === PREPROCESSED;
      if (mark) jsonSchema[MARK] = mark;
    },
  });
  const root = { ...json };
  const forms = new Map<JsonSchema, JsonForm>();
  const visit = (node: unknown, path: Path, converted: boolean): void => {
    if (typeof node !== "object" || node === null) return;
    const { [MARK]: mark } = node as JsonSchema;
    delete (node as JsonSchema)[MARK];
    if (typeof mark === "string" && mark !== PREPROCESSED && !converted) {
      const form = Object.hasOwn(FORMS, mark) ? FORMS[mark] : undefined;
      if (!form)
        throw new TypeError(`${placeOf(path)} is a ${mark}, which JSON cannot hold. Take JSON data, and transform it`);
      forms.set(Object.assign(node, form.schema), form);
    }
    // Behind `z.preprocess` the application makes the values itself, and a shared definition may be used there.
    for (const [key, child] of Object.entries(node))
      visit(child, [...path, key], converted || mark === PREPROCESSED || (key === "$defs" && preprocesses));
  };
  visit(root, [], false);
  if (forms.size > 0) readers.set(schema, readerFor(root, forms));
  return root;
}

/** A copy of the arguments with dates and big integers in place of their JSON forms, if the schema has any. */
export function fromJsonForm(schema: object, args: unknown): unknown {
  return readers.get(schema)?.(args) ?? args;
}

function markOf({ _zod: { def, bag } }: $ZodTypes): string | undefined {
  if (def.type === "date") return def.coerce ? "coerced date" : "date";
  if (def.type === "bigint" || WITHOUT_FORM.includes(def.type)) return def.type;
  if (def.type === "literal" && def.values.some((value) => typeof value === "bigint")) return "bigint literal";
  if (def.type === "pipe") return def.in._zod.def.type === "transform" ? PREPROCESSED : undefined;
  const { Class } = bag as { Class?: { name: string } };
  if (Class === Date) return "date";
  return Class && !SENDABLE.includes(Class.name) ? `${Class.name} object` : undefined;
}

/** JSON Schema has no flags, so the pattern of `/^a$/i` would make the server refuse "A". zod still checks it. */
function dropFlaggedPatterns({ _zod: { def } }: $ZodTypes, json: JsonSchema): void {
  for (const check of [def, ...(def.checks ?? []).map((each) => each._zod.def)]) {
    const { pattern } = check as $ZodStringFormatDef;
    if (!(pattern instanceof RegExp) || !/[imsv]/.test(pattern.flags)) continue;
    for (const holder of [json, ...(Array.isArray(json.allOf) ? json.allOf : [])])
      if (holder.pattern === pattern.source) delete holder.pattern;
  }
}

function readerFor(schema: JsonSchema, forms: ReadonlyMap<JsonSchema, JsonForm>): (args: unknown) => unknown {
  const { rule: root, sources } = compileOwn(schema);
  return (args) => {
    const run = new Evaluation(UNLIMITED);
    /** `sent` decides which rules apply, and `value` is `sent` as far as it has been converted. */
    const read = (rule: Rule, sent: Value, value: unknown): unknown => {
      const form = forms.get(sources.get(rule)?.schema ?? schema);
      if (form) return form.read && value === sent && run.passes(rule, sent) ? form.read(sent) : value;
      // Like zod, a union takes its first branch that fits.
      const chosen = [rule.anyOf, rule.oneOf].flatMap(
        (branches) => branches.find((sub) => run.passes(sub, sent)) ?? [],
      );
      const whole = [...rule.allOf, ...chosen].reduce((soFar, sub) => read(sub, sent, soFar), value);
      if (!Array.isArray(sent) && !isRecord(sent)) return whole;
      const copy = (Array.isArray(whole) ? [...whole] : { ...(whole as object) }) as Record<string, Value>;
      for (const [key, sub] of run.parts(rule, sent))
        setOwn(copy, String(key), read(sub, (sent as Record<string, Value>)[key] as Value, copy[key]) as Value);
      return copy;
    };
    return read(root, args as Value, args);
  };
}

function readDate(value: unknown): unknown {
  const text = String(value);
  const date = new Date(text);
  // `Date` takes 30 February for a day in March.
  const day = text.slice(0, 10);
  return Number.isNaN(date.getTime()) || new Date(day).toJSON()?.slice(0, 10) !== day ? value : date;
}
