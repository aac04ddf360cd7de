// Words for the issues of zod/mini, which has no messages of its own.
import { listOf, type Path, show } from "../schema/wording.js";
import { type Issue, linesOf } from "./issues.js";

/** The fields by which zod's issues differ. */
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

/** A line for each issue, with words for those that lack them. */
export function wordedLines(issues: readonly Issue[], args: unknown, outer: Path = []): string[] {
  return linesOf(issues, outer, (issue, path) => wordIssue(issue, args, path));
}

function wordIssue(issue: ZodIssue, args: unknown, path: Path): string {
  if (issue.keys) return `unknown properties ${listOf(issue.keys)}`;
  if (issue.errors?.length) {
    const options = issue.errors.map((issues, i) => `(${i + 1}) ${wordedLines(issues, args, path).join(", and ")}`);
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
