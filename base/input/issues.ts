// The issues that a validation library reports, as lines for a model.
import type { StandardResult } from "../../protocol/tool.js";
import { MAX_PROBLEMS, type Path, placeOf } from "../schema/wording.js";

export type Issue = NonNullable<StandardResult<unknown>["issues"]>[number];

/** Without a locale, as in zod/mini, all of zod's issues have the same message. */
export const lacksWords = (issue: Issue): boolean => issue.message === "Invalid input";

/** @param word gives the text for an issue that lacks words */
export function linesOf(issues: readonly Issue[], outer: Path, word?: (issue: Issue, path: Path) => string): string[] {
  return issues.slice(0, MAX_PROBLEMS + 1).map((issue) => {
    const path = [...outer, ...(issue.path ?? []).map((key) => (typeof key === "object" ? key.key : key))];
    return `${placeOf(path)}: ${word && lacksWords(issue) ? word(issue, path) : issue.message}`;
  });
}
