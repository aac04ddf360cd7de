import { type $ZodType, clone, type ParsePayload } from "zod/v4/core";
import type { StandardResult, StandardSchema } from "../../protocol/tool.js";
import { listOf, MAX_PROBLEMS, type Path, placeOf, show } from "../schema/wording.js";
import { andThen, type Eventually, type InputResult, refuse } from "./result.js";

type Issue = NonNullable<StandardResult<unknown>["issues"]>[number];

/** Throws or rejects with whatever the check does. */
export function checkStandard(schema: StandardSchema, args: unknown): Eventually<InputResult> {
  const result = "_zod" in schema ? runZod(schema as unknown as $ZodType, args) : schema["~standard"].validate(args);
  if (!("then" in result)) return resultOf(result, args);
  return Promise.resolve(result).then((settled) => resultOf(settled, args));
}

/**
 * Runs a zod schema once, synchronously where it can. zod's own `validate` first tries a synchronous run and drops any
 * promise that it meets, so an asynchronous refinement would run twice, and its rejection would end the process.
 */
function runZod(schema: $ZodType, args: unknown): Eventually<StandardResult<unknown>> {
  const finish = (payload: ParsePayload): Eventually<StandardResult<unknown>> => {
    if (payload.issues.length === 0) return { value: payload.value };
    // Only a parse gives issues their messages, so a copy of the schema is made to return this result. Importing zod's
    // `safeParse` for that would put its error classes into every browser bundle.
    const finished = clone(schema);
    finished._zod.run = () => payload;
    return finished["~standard"].validate(args);
  };
  return andThen(schema._zod.run({ value: args, issues: [] }, { async: true }), finish);
}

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

/**
 * The fields of zod's issues. Without a locale, as in zod/mini, every message is "Invalid input", and only these
 * differ.
 */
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
