import { dereference, type OutputUnit, type Schema, validate } from "@cfworker/json-schema";
import { type $ZodType, type ParsePayload, safeParse } from "zod/v4/core";
import { describeThrown } from "./errors.js";
import type { JsonSchema, StandardResult, StandardSchema, Tool } from "./tool.js";
import { isBytes, isRecord } from "./values.js";

/** The arguments for the handler, or the problems, one a line. */
export type InputResult = { ok: true; args: unknown } | { ok: false; message: string };

/**
 * Checks arguments where a tool runs, against the application's own schema. A zod schema also converts them.
 * It never throws or rejects, and returns a promise only for an asynchronous schema or a zod/mini transform.
 */
export function checkInput(
  tool: Pick<Tool, "input" | "inputSchema">,
  args: unknown,
): InputResult | Promise<InputResult> {
  if (tool.input) return checkStandard(tool.input, args);
  let check = checks.get(tool.inputSchema);
  if (!check) {
    check = checkFor(tool.inputSchema);
    checks.set(tool.inputSchema, check);
  }
  return check(args);
}

type Issue = NonNullable<StandardResult<unknown>["issues"]>[number];

type Eventually<T> = T | Promise<T>;

function checkStandard(schema: StandardSchema, args: unknown): Eventually<InputResult> {
  try {
    const result = "_zod" in schema ? runZod(schema as unknown as $ZodType, args) : schema["~standard"].validate(args);
    if (!("then" in result)) return resultOf(result, args);
    return Promise.resolve(result)
      .then((settled) => resultOf(settled, args))
      .catch(thrown);
  } catch (error) {
    return thrown(error);
  }
}

/**
 * zod's own `validate` first tries a synchronous run, and drops any promise that it meets. An asynchronous refinement
 * would run twice, and one that rejects would end the process. This runs once, and is synchronous where it can be.
 */
function runZod(schema: $ZodType, args: unknown): Eventually<StandardResult<unknown>> {
  const finish = (payload: ParsePayload): StandardResult<unknown> => {
    if (payload.issues.length === 0) return { value: payload.value };
    // Parsing is the public way to have zod give the issues their messages.
    const finished = { _zod: { run: () => payload } } as unknown as $ZodType;
    return { issues: safeParse(finished, args).error?.issues ?? [] };
  };
  const payload = schema._zod.run({ value: args, issues: [] }, { async: true });
  return payload instanceof Promise ? payload.then(finish) : finish(payload);
}

const thrown = (error: unknown): InputResult => refuse([`${placeOf([])}: the check failed: ${describeThrown(error)}`]);
const refuse = (lines: string[]): InputResult => ({ ok: false, message: report(lines) });

function resultOf(result: StandardResult<unknown>, args: unknown): InputResult {
  return result.issues ? refuse(linesOf(result.issues, args, [])) : { ok: true, args: result.value };
}

function linesOf(issues: readonly Issue[], args: unknown, outer: Path): string[] {
  return issues.slice(0, MAX_PROBLEMS + 1).map((issue) => {
    const path = [...outer, ...(issue.path ?? []).map((key) => (typeof key === "object" ? key.key : key))];
    const text = issue.message === "Invalid input" ? wordIssue(issue as ZodIssue, args, path) : issue.message;
    return `${placeOf(path)}: ${text}`;
  });
}

/** The fields of zod's issues. Without a locale, as in zod/mini, they are all that tells one from another. */
interface ZodIssue extends Issue {
  expected?: string;
  values?: unknown[];
  options?: unknown[];
  keys?: string[];
  errors?: Issue[][];
  origin?: string;
  minimum?: number;
  maximum?: number;
  inclusive?: boolean;
  divisor?: number;
  format?: string;
  pattern?: string;
  prefix?: string;
  suffix?: string;
  includes?: string;
}

function wordIssue(issue: ZodIssue, args: unknown, path: Path): string {
  if (issue.keys) return `unknown properties ${listOf(issue.keys)}`;
  if (issue.errors?.length) {
    const options = issue.errors.map((issues, i) => `(${i + 1}) ${linesOf(issues, args, path).join(", and ")}`);
    return `fits none of the alternatives. Correct one: ${options.join("; or ")}`;
  }
  const value = valueAt(args, path);
  const got = value === undefined ? "nothing" : show(value);
  const expected = expectationOf(issue);
  return expected ? `expected ${expected}, got ${got}` : `${got} is not allowed`;
}

function expectationOf(issue: ZodIssue): string | undefined {
  const { values = issue.options, minimum, maximum, inclusive = true, format } = issue;
  const measure = /string|array/.test(issue.origin ?? "") ? "a length of " : "";
  const part = issue.prefix ?? issue.suffix ?? issue.includes;
  if (values) return `one of ${listOf(values)}`;
  if (minimum !== undefined) return `${measure}${inclusive ? "at least" : "more than"} ${minimum}`;
  if (maximum !== undefined) return `${measure}${inclusive ? "at most" : "less than"} ${maximum}`;
  if (issue.divisor) return `a multiple of ${issue.divisor}`;
  if (part !== undefined) return `text that ${format?.replace("_", " ")} ${show(part)}`;
  if (format === "regex") return `a match for ${issue.pattern}`;
  return issue.expected ?? (format && `the format ${format}`);
}

function valueAt(args: unknown, path: Path): unknown {
  let value = args;
  for (const key of path) value = Object.hasOwn(Object(value), key) ? Object(value)[key] : undefined;
  return value;
}

type Check = (args: unknown) => InputResult;

const checks = new WeakMap<JsonSchema, Check>();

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

const HOLDS_SCHEMAS =
  /^((all|any|one)Of|not|if|then|else|items|contains|propertyNames|(prefix|additional|unevaluated)(Items|Properties))$/;
const NAMES_SCHEMAS = /^(properties|patternProperties|dependen(cies|tSchemas|tRequired)|\$defs|definitions)$/;
const HOLDS_NUMBER = /^((min|max)(imum|Length|Items|Properties|Contains)|exclusiveM(in|ax)imum|multipleOf)$/;
const SINCE_2019 = /^(prefixItems|unevaluated|dependent|m..Contains)/;
const isType = (name: unknown) => /^(string|number|integer|boolean|object|array|null)$/.test(name as string);
const isNames = (names: unknown) => Array.isArray(names) && names.every((name) => typeof name === "string");

/**
 * Takes out of a private copy whatever would make the validator stricter than the server, such as `format`.
 * Under an unknown keyword, which a `$ref` may lead into, nothing is `known` to be a schema.
 * @throws TypeError for a schema that cannot be used
 */
function tidy(schema: unknown, draft7: boolean, known = true): unknown {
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

type Test = (value: unknown) => boolean;

const QUICK = /^(properties|items|additionalProperties|anyOf|(min|max)(imum|Length|Items)|\$defs|definitions)$/;

/** Accepts most valid arguments of a simple schema at a fraction of the validator's cost. False means "not sure". */
function quickTest(schema: Schema | boolean | Schema[] = true): Test {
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

/** Keys from the root of the arguments to a part of them. */
export type Path = readonly PropertyKey[];

export const MAX_PROBLEMS = 10;
const MAX_LINE_LENGTH = 800;
const MAX_LIST_LENGTH = 400;
const MAX_TEXT_SHOWN = 60;

/** The message for some problems. However many and long they are, it stays small. */
export function report(lines: readonly string[]): string {
  const shown = lines.slice(0, MAX_PROBLEMS).map((line) => cut(line, MAX_LINE_LENGTH));
  return (lines.length > MAX_PROBLEMS ? [...shown, "There are more problems."] : shown).join("\n");
}

/** A path as a model would write it: `edits[0].old`. */
export function placeOf(path: Path): string {
  const steps = path.map((key) =>
    typeof key === "string" && /^[\w$-]{1,60}$/.test(key) ? `.${key}` : `[${show(key)}]`,
  );
  if (steps.length > 12) steps.splice(4, steps.length - 10, "…");
  return steps.join("").replace(/^\./, "") || "arguments";
}

/** A short account of a value, whatever its size. */
export function show(value: unknown): string {
  if (typeof value === "string") {
    const text = JSON.stringify(cut(value, MAX_TEXT_SHOWN));
    return value.length > MAX_TEXT_SHOWN ? `${text} (length ${value.length})` : text;
  }
  if (isBytes(value)) return `bytes of length ${value.length}`;
  if (Array.isArray(value)) return `an array of length ${value.length}`;
  return isRecord(value) ? "an object" : String(value);
}

/** As many of the values as fit, and the number of the rest. */
export function listOf(values: readonly unknown[]): string {
  let text = "";
  for (const [i, value] of values.entries()) {
    if (text.length > MAX_LIST_LENGTH) return `${text} and ${values.length - i} more`;
    text += (i > 0 ? ", " : "") + (typeof value === "object" ? cut(JSON.stringify(value), 100) : show(value));
  }
  return text;
}

/** The start of a text, never ending in half a character. */
export function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…` : text;
}
