import { toJsonText } from "../../../base/codec/json-text.js";
import type { Outcome } from "../../../protocol/outcome.js";

/**
 * An outcome as JSON. An `aroundCall` can return an output that is not data; that output is left out, and the rest is
 * still sent.
 */
export function outcomeJson(outcome: Outcome & { index?: number }): string {
  try {
    return toJsonText(outcome);
  } catch {
    return toJsonText({ ...outcome, output: undefined });
  }
}

/** A JSON array in pieces, since the outcomes of a batch may together be longer than a string can be. */
export function outcomesJson(outcomes: Outcome[]): string[] {
  return ["[", ...outcomes.map((outcome, index) => `${index > 0 ? "," : ""}${outcomeJson(outcome)}`), "]"];
}
