import {
  checkDuration,
  checkFlag,
  checkFunction,
  checkList,
  countFrom,
  mustBe,
  numberFrom,
  type OptionChecks,
} from "../base/options.js";
import type { Approve } from "../protocol/approval.js";
import type { TelemetryOptions } from "./call-events.js";
import { HOOK_OPTIONS, type ToolHookOptions } from "./hook/options.js";
import type { Hooks } from "./hooks.js";
import type { GuardOptions } from "./pipeline/guards/options.js";
import type { PolicySource } from "./pipeline/policy/policy.js";
import type { Compress } from "./pipeline/shape/shape.js";
import type { SpoolOptions } from "./pipeline/shape/spool.js";
import type { ServerTool } from "./server-tool.js";
import type { Store } from "./store/store.js";
import type { AuthenticateOption } from "./transport/access.js";
import type { ExposureOptions } from "./transport/exposure.js";
import { type QuotaSource, readQuotas } from "./transport/quotas.js";

/** What {@link createToolServer} takes. Everything is optional. With no options, every tool on offer runs. */
export interface ToolServerOptions extends ToolHookOptions, ExposureOptions {
  /** Signs and verifies tokens. Use 32 random bytes or more. */
  secret?: string | Uint8Array;
  /** Decides who gets in, in place of `secret`. */
  authenticate?: AuthenticateOption;
  /** How long a client whose socket drops may come back and carry on. 0, the default, fails its calls at once. */
  resumeWindowMs?: number;
  /** How long a call waits for an executor, approver or answerer that is not connected. 0, the default, fails it at once. */
  waitForClientMs?: number;
  /** How long an invited device stays in a conversation that is not used: 5 minutes by default. */
  deviceIdleMs?: number;
  /** How often a socket is pinged: 15 s by default. It is dead after three times that. */
  heartbeatMs?: number;
  /** What one subject may use: connections, and bytes and frames a second. There are none by default. */
  quotas?: QuotaSource;
  /** Tools that run on the server. No client can shadow them. */
  tools?: readonly ServerTool[];
  /** Other names for tools, such as `{ Read: "read" }`. They are resolved before any rule is applied. */
  aliases?: Record<string, string>;
  /** What may run, and what needs a person's approval. */
  policy?: PolicySource;
  /** Answers the approvals that the server's policy wants, in place of the listeners. */
  approve?: Approve;
  /** Your own additions to the pipeline, in order. `server.use` adds more. */
  hooks?: Hooks | readonly Hooks[];
  /** `"recommended"` turns on retries, the circuit breaker and loop detection. */
  guards?: "recommended" | GuardOptions;
  /** The most that `outcome.text` holds: 30,000 by default. `outcome.output` is never cut. */
  maxResultChars?: number;
  /** Shortens results in place of the built-in excerpt. */
  compress?: Compress;
  /** Keeps the full text of results that were cut, and offers the model a `read_result` tool. */
  spool?: boolean | SpoolOptions;
  /** What events, history and spans hold. */
  telemetry?: TelemetryOptions;
  /** How many finished calls of each conversation the store keeps, with their results, for `listener.history`. None by default. */
  watchHistory?: number;
  /** Where calls are recorded: in memory by default. The server closes it. */
  store?: Store;
}

/** For an option that the part which reads it also checks. */
const checkedLater = (): void => {};

export const SERVER_OPTIONS: OptionChecks<ToolServerOptions> = {
  ...HOOK_OPTIONS,
  secret: checkedLater,
  authenticate: checkFunction,
  allowedOrigins: checkList,
  allowUnauthenticatedRemote: checkFlag,
  resumeWindowMs: (option, ms) => checkDuration(option, ms, 0),
  heartbeatMs: checkDuration,
  waitForClientMs: (option, ms) => checkDuration(option, ms, 0),
  deviceIdleMs: (option, ms) => checkDuration(option, ms, 100),
  quotas: (_, given) => readQuotas(given as QuotaSource),
  tools: checkList,
  aliases: checkedLater,
  policy: checkedLater,
  approve: checkFunction,
  hooks: checkedLater,
  guards: checkedLater,
  maxResultChars: numberFrom(500, Infinity),
  compress: checkFunction,
  spool: checkedLater,
  telemetry: checkedLater,
  watchHistory: countFrom(0),
  store: mustBe(
    "what sqliteStore() or redisStore() returned",
    (store) => store === null || typeof (store as Store).swap === "function",
  ),
};
