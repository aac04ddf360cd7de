import { toJsonText } from "../../../base/codec/json-text.js";
import type { Outcome } from "../../../protocol/outcome.js";

/** An `aroundCall` hook can make an output that is not data. The caller must still learn how the call went. */
export function outcomeJson(outcome: Outcome & { index?: number }): string {
  try {
    return toJsonText(outcome);
  } catch {
    return toJsonText({ ...outcome, output: undefined });
  }
}

/** In parts, since the outcomes of a batch may together be longer than a string can be. */
export function outcomesJson(outcomes: Outcome[]): string[] {
  return ["[", ...outcomes.map((outcome, index) => `${index > 0 ? "," : ""}${outcomeJson(outcome)}`), "]"];
}
