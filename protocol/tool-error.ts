import type { Ran } from "./outcome.js";

/** What a handler can say about its failure. */
export interface ToolErrorOptions extends ErrorOptions {
  /**
   * `tool_error` by default. `denied`, `invalid_arguments` and `limit_reached` promise that nothing was done. `timeout`
   * and `cancelled` say that the work was cut short, and `unavailable` that the service behind the tool has gone.
   */
  code?: "tool_error" | "denied" | "invalid_arguments" | "limit_reached" | "timeout" | "cancelled" | "unavailable";
  /** For `timeout`, `cancelled` and `unavailable`: whether the work had begun. `maybe` by default. */
  ran?: Ran;
  /** A finer cause for programs, such as `not_found`, `conflict` or `rate_limited`. */
  category?: string;
  /** Whether the cause may be temporary. */
  retryable?: boolean;
  /** How long to wait before trying again. Implies `retryable`. */
  retryAfterMs?: number;
  /** The partial output so far: data or `content(...)`. */
  output?: unknown;
}

const TOOL_ERROR = Symbol.for("toolferry.ToolError");

/**
 * A failure with details. Anything else that a handler throws becomes a plain `tool_error`.
 * @example
 * throw new ToolError("The index is being rebuilt.", { category: "busy", retryAfterMs: 2000 });
 */
export class ToolError extends Error {
  override readonly name = "ToolError";

  constructor(
    message: string,
    /** The options that the error was made with. */
    readonly details: ToolErrorOptions = {},
  ) {
    super(message, details);
    Object.defineProperty(this, TOOL_ERROR, { value: true });
  }
}

/** Unlike `instanceof`, also true for an error from another copy of this package. */
export function isToolError(thrown: unknown): thrown is ToolError {
  return typeof thrown === "object" && thrown !== null && TOOL_ERROR in thrown;
}
