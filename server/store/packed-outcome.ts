import { encodedFormOf } from "../../base/codec/large-value.js";
import { copyValue, sizeOf } from "../../base/values.js";
import type { Outcome } from "../../protocol/outcome.js";
import type { Value } from "../../protocol/value.js";

/**
 * A private copy of an outcome. A plain success holds its result three times, as `output`, `content` and `text`, so
 * only its text is kept: the text is the output itself, or the output's JSON.
 */
export type PackedOutcome =
  | { form: "text" | "json"; text: string; durationMs: number; attempts: number | undefined }
  | { form: "whole"; outcome: Value };

/** Longer text may be an excerpt of a very large output, which is not worth serializing to find out. */
const MAX_JSON_CHARS = 15_000;
/** What the objects around a result cost. */
const OVERHEAD_BYTES = { text: 100, whole: 500 };

export function packOutcome(outcome: Outcome): PackedOutcome {
  const { text, durationMs, attempts } = outcome;
  const form = plainForm(outcome);
  return form ? { form, text, durationMs, attempts } : { form: "whole", outcome: copyOutcome(outcome) };
}

export function unpackOutcome(packed: PackedOutcome, { id, name }: { id: string; name: string }): Outcome {
  if (packed.form === "whole") return copyValue(packed.outcome) as unknown as Outcome;
  const { text, durationMs, attempts } = packed;
  const output: unknown = packed.form === "text" ? text : JSON.parse(text);
  const content = [{ type: "text" as const, text }];
  return { ok: true, callId: id, name, durationMs, content, text, output, ...(attempts !== undefined && { attempts }) };
}

export function packedSize(packed: PackedOutcome): number {
  return packed.form === "whole"
    ? sizeOf(packed.outcome) + OVERHEAD_BYTES.whole
    : packed.text.length + OVERHEAD_BYTES.text;
}

/** An `aroundCall` hook may give an `output` that is not data. The rest of the outcome is copied without it. */
export function copyOutcome(outcome: Outcome): Value {
  const encoded = encodedFormOf(outcome.output);
  if (encoded)
    return Object.assign(copyValue({ ...outcome, output: undefined }) as object, {
      output: encoded,
    }) as unknown as Value;
  try {
    return copyValue(outcome);
  } catch {
    return copyValue({ ...outcome, output: undefined });
  }
}

function plainForm({ ok, reused, content, text, output }: Outcome): "text" | "json" | undefined {
  const [block] = content;
  if (!ok || reused || content.length !== 1 || block?.type !== "text" || block.text !== text) return undefined;
  if (output === text) return "text";
  if (typeof output === "string" || encodedFormOf(output) || text.length > MAX_JSON_CHARS) return undefined;
  try {
    return JSON.stringify(output) === text ? "json" : undefined;
  } catch {
    return undefined;
  }
}
