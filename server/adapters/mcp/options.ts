import { checkDuration, checkFlag, checkKeys, checkList, checkRange } from "../../../base/options.js";

/** What {@link mcpHandler} takes. Everything is optional. */
export interface McpHandlerOptions {
  /** Calls and notification streams that are open at once: 10,000 by default. */
  maxOpenRequests?: number;
  /** Calls and notification streams that are open at once in one conversation: 256 by default. */
  maxOpenRequestsPerConversation?: number;
  /** One request's body: 4 MiB by default. */
  maxBodyBytes?: number;
  /** How long a session lasts from `initialize`: 7 days by default. */
  sessionTtlMs?: number;
  /** Whether an `output` that is an object is also sent as `structuredContent`. True by default. */
  structuredOutput?: boolean;
  /** An `output` whose JSON has more bytes is not sent as `structuredContent`. No limit by default. */
  maxStructuredBytes?: number;
  /** The web pages that may send requests, as exact origins. The server's `allowedOrigins` by default. */
  allowedOrigins?: readonly string[];
}

export type McpSettings = McpHandlerOptions & typeof DEFAULTS;

const DEFAULTS = {
  maxOpenRequests: 10_000,
  maxOpenRequestsPerConversation: 256,
  maxBodyBytes: 4 * 1024 * 1024,
  sessionTtlMs: 7 * 24 * 3_600_000,
  structuredOutput: true,
  maxStructuredBytes: Infinity,
};

/** Checks the options, and fills in the defaults. `owner` names them in an error. */
export function readMcpOptions(owner: string, options: McpHandlerOptions): McpSettings {
  checkKeys(owner, options, [...Object.keys(DEFAULTS), "allowedOrigins"]);
  for (const name of ["maxOpenRequests", "maxOpenRequestsPerConversation", "maxBodyBytes"] as const) {
    checkRange(name, options[name], 1);
  }
  checkDuration("sessionTtlMs", options.sessionTtlMs);
  checkFlag("structuredOutput", options.structuredOutput);
  checkRange("maxStructuredBytes", options.maxStructuredBytes, 0, Infinity);
  checkList("allowedOrigins", options.allowedOrigins);
  return { ...DEFAULTS, ...Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) };
}
