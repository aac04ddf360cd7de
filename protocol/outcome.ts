import type { Block } from "./content.js";

/** Why a call failed. The list may grow, so handle codes you do not know. */
export type ErrorCode =
  | "invalid_call"
  | "duplicate_call"
  | "no_listener"
  | "unknown_tool"
  | "invalid_arguments"
  | "denied"
  | "approval_timeout"
  | "loop_detected"
  | "rate_limited"
  | "limit_reached"
  | "circuit_open"
  | "reentrant_call"
  | "tool_error"
  | "invalid_result"
  | "too_large"
  | "timeout"
  | "cancelled"
  | "disconnected"
  | "unavailable";

/** Whether the tool of a failed call ran, and so may have had effects. */
export type Ran = "no" | "yes" | "maybe";

/** Why a call failed, and what is known of its effects. */
export interface CallError {
  code: ErrorCode;
  /** Written for the model: what happened and what to do next. */
  message: string;
  /**
   * Whether the cause may be temporary. Repeating the call is safe only if its tool is also idempotent, or `ran` is
   * `no`.
   */
  retryable: boolean;
  ran: Ran;
  /** A finer cause within the code, such as `not_found`. */
  category?: string;
  /** How long to wait before trying again. */
  retryAfterMs?: number;
}

interface OutcomeBase {
  callId: string;
  name: string;
  /** From dispatch to outcome. */
  durationMs: number;
  /** What the model reads: text and images. */
  content: Block[];
  /** The text of `content`. */
  text: string;
  /** How many times the call was tried, if the retry guard is on. */
  attempts?: number;
  /** The loop guard gave a recent result instead of running the call. */
  reused?: true;
}

/** The outcome of a call whose tool returned. */
export interface Success extends OutcomeBase {
  ok: true;
  /** What the handler returned, as changed by any `afterCall`. */
  output: unknown;
  error?: undefined;
}

/** The outcome of a call that was refused, failed or got no result. */
export interface Failure extends OutcomeBase {
  ok: false;
  /** The partial output that the tool had produced, if any. */
  output?: unknown;
  error: CallError;
}

/** The one result of a dispatch. */
export type Outcome = Success | Failure;

/**
 * The codes that an executor may report, each with the `ran` that it implies. Only the server may use the other codes.
 */
export const RAN_BY_REPORTED_CODE = {
  tool_error: "yes",
  invalid_result: "yes",
  too_large: "yes",
  denied: "no",
  invalid_arguments: "no",
  unknown_tool: "no",
  approval_timeout: "no",
  limit_reached: "no",
  timeout: "maybe",
  cancelled: "maybe",
  unavailable: "maybe",
} as const satisfies Partial<Record<ErrorCode, Ran>>;

export type ReportedCode = keyof typeof RAN_BY_REPORTED_CODE;

/** What a call lacks while it waits for a client: someone to run it, to approve it, or to answer its question. */
export type ClientNeed = "executor" | "approval" | "answer";
