import { dereference, type OutputUnit, type Schema, validate } from "@cfworker/json-schema";
import type { JsonSchema } from "../../protocol/tool.js";
import { isBytes, isRecord } from "../../protocol/value.js";
import { quickTest } from "./quick-test.js";
import { type InputResult, refuse } from "./result.js";
import { tidy } from "./tidy.js";
import { MAX_PROBLEMS, placeOf } from "./wording.js";

type Check = (args: unknown) => InputResult;

const checks = new WeakMap<JsonSchema, Check>();

export function checkJsonSchema(schema: JsonSchema, args: unknown): InputResult {
  let check = checks.get(schema);
  if (!check) {
    check = checkFor(schema);
    checks.set(schema, check);
  }
  return check(args);
}

/** As on the server, a schema that cannot be used passes everything. */
function checkFor(original: JsonSchema): Check {
  try {
    const dialect = String(original.$schema ?? "//json-schema.org/schema");
    if (!/\/\/json-schema\.org\/(draft-0[467]\/|draft\/20(19-09|20-12)\/)?schema#?$/.test(dialect))
      throw new TypeError();
    const draft = dialect.includes("draft-0") ? "7" : "2020-12";
    const text = JSON.stringify(original);
    const schema = tidy(JSON.parse(text), draft === "7") as Schema;
    const lookup = dereference(schema);
    const isDangling = (part: Schema | boolean) =>
      isRecord(part) && part.$ref && !(`${part.__absolute_ref__}` in lookup);
    if (Object.values(lookup).some(isDangling)) throw new TypeError();
    const accepts = quickTest(schema);
    const isLoose = text.includes('"unevaluated');
    const errorsOf = (value: unknown): OutputUnit[] => {
      const { errors } = validate(value, schema, draft, lookup);
      // The validator lets too much through a nested `unevaluated…`, which these keywords turn into a refusal.
      return isLoose && errors.some(({ keyword }) => /^(oneOf|not|if|maxContains)$/.test(keyword)) ? [] : errors;
    };
    return (args) => {
      const lines = accepts(args) ? [] : problemsOf(args, errorsOf);
      return lines.length > 0 ? refuse(lines) : { ok: true, args };
    };
  } catch {
    return (args) => ({ ok: true, args });
  }
}

/** Errors that only announce the ones after them. */
const HEADING = /^(\$ref|allOf|if|dependentSchemas|properties|items|(prefix|pattern|additional|unevaluated)[IP].*)$/;
/** Errors that a stand-in for bytes may have caused. */
const INDIRECT = /^(anyOf|oneOf|not|if|uniqueItems|unevaluated.*|.*[cC]ontains)$/;

function problemsOf(args: unknown, errorsOf: (value: unknown) => OutputUnit[]): string[] {
  let hasBytes = false;
  // The validator would take bytes for an object, and throws on a key that holds half a character.
  const plain = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(plain);
    if (isRecord(value))
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key.replace(/\p{Cs}/gu, "\ufffd"), plain(item)]),
      );
    hasBytes ||= isBytes(value);
    return isBytes(value) ? null : value;
  };
  try {
    const errors = errorsOf(plain(args));
    if (hasBytes && errors.some(({ keyword }) => INDIRECT.test(keyword))) return [];
    return errors
      .filter(({ keyword }) => !HEADING.test(keyword))
      .slice(0, MAX_PROBLEMS + 1)
      .map(({ instanceLocation, keyword, error }) => {
        const keys = instanceLocation.split("/").slice(1);
        const path = keys.map((key) => decodeURIComponent(key).replaceAll("~1", "/").replaceAll("~0", "~"));
        const place = placeOf(path.map((key) => (/^\d{1,9}$/.test(key) ? Number(key) : key)));
        return `${place}: ${keyword === "false" ? "not allowed" : error}`;
      });
  } catch {
    // A circular reference, or a pattern that is not ECMAScript.
    return [];
  }
}
