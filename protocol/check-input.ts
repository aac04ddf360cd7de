import { dereference, type OutputUnit, type Schema, validate } from "@cfworker/json-schema";
import { describeThrown } from "./errors.js";
import type { JsonSchema, StandardResult, StandardSchema, Tool } from "./tool.js";
import { isBytes, isRecord } from "./values.js";

/** The arguments for the handler, or the problems, one a line. */
export type InputResult = { ok: true; args: unknown } | { ok: false; message: string };

/**
 * Checks arguments where a tool runs, against the application's own schema. A zod schema also converts them.
 * It never throws or rejects, and returns a promise only for an asynchronous schema.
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

function checkStandard(schema: StandardSchema, args: unknown): InputResult | Promise<InputResult> {
  try {
    const result = schema["~standard"].validate(args);
    if (!("then" in result)) return resultOf(result, args);
    return Promise.resolve(result)
      .then((settled) => resultOf(settled, args))
      .catch(thrown);
  } catch (error) {
    return thrown(error);
  }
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
    return `fits none of the alternatives. Mend one: ${options.join("; or ")}`;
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

function checkFor(schema: JsonSchema): Check {
  const accepts = quickTest(schema);
  let errorsOf: ((args: unknown) => OutputUnit[]) | undefined;
  return (args) => {
    try {
      if (accepts(args)) return { ok: true, args };
      errorsOf ??= validatorFor(schema);
      const errors = errorsOf(args);
      if (errors.length > 0) return refuse(wordErrors(errors));
    } catch {
      // The schema cannot be used. As on the server, that does not disable the tool.
    }
    return { ok: true, args };
  };
}

function validatorFor(original: JsonSchema): (args: unknown) => OutputUnit[] {
  const draft = /draft-0/.test(String(original.$schema)) ? "7" : "2020-12";
  const schema: Schema = JSON.parse(JSON.stringify(original));
  const lookup = dereference(schema);
  for (const part of Object.values(lookup)) if (typeof part === "object") delete part.format;
  return (args) => validate(args, schema, draft, lookup, false).errors;
}

function wordErrors(errors: OutputUnit[]): string[] {
  return errors.map(({ instanceLocation, error }) => `${instanceLocation}: ${error}`);
}

function quickTest(_schema: JsonSchema): (value: unknown) => boolean {
  return () => false;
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
