import { compactJsonOf } from "../../base/codec/large-value.js";
import type { Block } from "../../protocol/content.js";
import type { ToolResult } from "../../protocol/frames.js";
import {
  type CallError,
  type ErrorCode,
  type Failure,
  type Outcome,
  RAN_BY_REPORTED_CODE,
  type Ran,
  type ReportedCode,
} from "../../protocol/outcome.js";
import type { ToolSpec } from "../../protocol/tool.js";
import { isBytes, isRecord } from "../../protocol/value.js";

/** As much of a call as its outcome needs. A request to prepare or approve has its own, so it cannot change `ran`. */
export interface OutcomeOwner {
  readonly id: string;
  readonly name: string;
  ran: Ran;
  readonly spec?: ToolSpec | undefined;
}

type FailureDetails = Partial<Omit<CallError, "code" | "message">> & Pick<ToolResult, "output" | "content">;

/** Causes that may pass without anyone changing the call. */
const RETRYABLE = new Set<ErrorCode>([
  "no_listener",
  "rate_limited",
  "circuit_open",
  "timeout",
  "disconnected",
  "unavailable",
]);

const MAYBE_RAN = "It may have run, wholly or in part. Check its effects before you repeat it.";

const NOT_ANSWERED = "The question was not answered. The person may not have seen it.";

/** What the model should know of a call that may have started. A question has no effects to check, unless it writes too. */
function doubtAbout({ spec }: OutcomeOwner): string {
  if (!spec?.interactive) return MAYBE_RAN;
  return spec.effect === "read" ? NOT_ANSWERED : `${NOT_ANSWERED} ${MAYBE_RAN}`;
}

export function strongest(a: Ran, b: Ran): Ran {
  return a === "yes" || b === "no" ? a : b;
}

/** Every failure is built here. `ran` never falls below what an earlier attempt of the call established. */
export function fail(call: OutcomeOwner, code: ErrorCode, message: string, details: FailureDetails = {}): Failure {
  const { category, retryAfterMs } = details;
  call.ran = strongest(call.ran, details.ran ?? "no");
  const retryable = details.retryable ?? (retryAfterMs !== undefined || RETRYABLE.has(code));
  const error: CallError = { code, message, retryable, ran: call.ran };
  if (category !== undefined) error.category = category;
  if (retryAfterMs !== undefined) error.retryAfterMs = retryAfterMs;

  const output = details.output === undefined ? details.content : details.output;
  const soFar = details.content ?? (output === undefined ? [] : [{ type: "text", text: textOf(output) } as const]);
  const headline = `Error (${code}): ${message}${call.ran === "maybe" ? ` ${doubtAbout(call)}` : ""}`;
  const content: Block[] = [{ type: "text", text: headline }];
  for (const block of soFar) if (block.type !== "text" || (block.text && block.text !== message)) content.push(block);
  const text = textOfBlocks(content);
  const failure: Failure = { ok: false, callId: call.id, name: call.name, durationMs: 0, content, text, error };
  if (output !== undefined) failure.output = output;
  return failure;
}

/** The outcome for what an executor reported. */
export function outcomeOf(call: OutcomeOwner, result: ToolResult): Outcome {
  if (result.isError || (result.error && result.isError !== false)) return reportedFailure(call, result);
  call.ran = "yes";
  const text = result.content ? textOfBlocks(result.content) : textOf(result.output);
  const content = result.content ?? [{ type: "text", text }];
  const output = result.output === undefined ? result.content : result.output;
  return { ok: true, callId: call.id, name: call.name, durationMs: 0, content, text, output };
}

function reportedFailure(call: OutcomeOwner, { error = {}, output, content }: ToolResult): Failure {
  const known = error.code !== undefined && Object.hasOwn(RAN_BY_REPORTED_CODE, error.code);
  const code = known ? (error.code as ReportedCode) : "tool_error";
  const implied = RAN_BY_REPORTED_CODE[code];
  const said = isRecord(output) && typeof output.message === "string" ? output.message : output;
  const message = error.message ?? (content ? textOfBlocks(content) : textOf(said));
  const ran = implied === "maybe" ? (error.ran ?? implied) : implied;
  return fail(call, code, message || "The tool reported a failure.", { ...error, ran, output, content });
}

export function textOfBlocks(blocks: readonly Block[]): string {
  return blocks.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
}

/** What a model reads for a plain result. */
export function textOf(output: unknown): string {
  if (typeof output === "string") return output;
  if (output === undefined) return "";
  if (isBytes(output)) return describeBytes(output);
  return compactJsonOf(output) ?? JSON.stringify(output, hasBytes(output) ? withoutBytes : undefined);
}

const describeBytes = (bytes: Uint8Array): string => `[${bytes.length} bytes of binary data]`;

function withoutBytes(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // `value` has been through a Buffer's toJSON; the holder still has the bytes.
  const original = this[key];
  return isBytes(original) ? describeBytes(original) : value;
}

function hasBytes(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (ArrayBuffer.isView(value)) return true;
  if (Array.isArray(value)) return value.some(hasBytes);
  for (const key in value) if (hasBytes((value as Record<string, unknown>)[key])) return true;
  return false;
}
