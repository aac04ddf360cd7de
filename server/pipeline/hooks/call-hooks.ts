import { errorFields, type Logger } from "../../../base/log.js";
import type { Limits } from "../../../protocol/limits.js";
import type { Failure, Outcome } from "../../../protocol/outcome.js";
import type { ToolSpec } from "../../../protocol/tool.js";
import type { Call } from "../../hook/call.js";
import type { Audit } from "../audit.js";
import type { CallIdentity, CallInfo, CallKeys } from "../call-info.js";
import type { Timeouts } from "../timeouts.js";

export type Awaitable<T> = T | Promise<T>;

/** What `beforeCall` may say. Allowing, or saying nothing, leaves the call to the other hooks and to policy. */
export type BeforeCallResult =
  | { decision: "deny"; reason?: string }
  | {
      decision?: "allow";
      /** Arguments to run with instead. They are validated again. */
      args?: Record<string, unknown>;
      /** Replaces the tool's and the server's timeout, but not one given to the dispatch. */
      timeoutMs?: number;
      /** Has the executor prepare the call, so that `afterCall` gets its own `effect`. It costs a round trip. */
      prepare?: boolean;
    };

/** The application's callbacks on calls. */
export interface CallHooks {
  /** For audit events and logs. */
  name?: string;

  /**
   * `false` hides a tool, so that it is neither advertised nor callable, whatever other hooks say. `"deferred"` hides
   * it only until some hook says `true`, and leaves it in `conversation.tools({ includeDeferred: true })`.
   */
  offer?(
    tool: ToolSpec,
    where: { conversationId: string; childId: string | undefined },
  ): boolean | "deferred" | undefined;
  /** Runs after validation and before policy. If it throws, the call is denied. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a hook with no return statement must fit
  beforeCall?(call: CallInfo): Awaitable<BeforeCallResult | void>;
  /**
   * Runs on the outcome of each call that passed `beforeCall`. `output` replaces the result, as if the handler had
   * returned it; `message` replaces a failure's. If it throws, the result is withheld.
   */
  // biome-ignore lint/suspicious/noConfusingVoidType: as above
  afterCall?(call: CallInfo, outcome: Outcome): Awaitable<{ output?: unknown; message?: string } | void>;
  /** Wraps the whole pipeline, before any check. It may give an outcome of its own instead of calling `next`. */
  aroundCall?(
    call: CallIdentity & CallKeys & { args: unknown; nested: boolean },
    next: () => Promise<Outcome>,
  ): Awaitable<Outcome>;
}

export interface HookParts {
  /** Holds the hooks, to which the application can add at any time. */
  settings: { readonly hooks: readonly CallHooks[]; canonical(name: string): string };
  timeouts: Timeouts;
  limits: Limits;
  log: Logger;
  audit: Audit;
}

/** Runs one hook, which can neither hang a call nor outlast its cancellation. `failed` makes the call's failure. */
export async function runHook<T>(
  { log, timeouts }: Pick<HookParts, "log" | "timeouts">,
  call: Call,
  hooks: CallHooks,
  work: () => Awaitable<T>,
  failed: () => Failure,
): Promise<{ value: T } | Failure> {
  const report = (fields: object): Failure => {
    log.error({ conversationId: call.conversation.id, callId: call.id, hook: hooks.name, ...fields }, "a hook failed");
    return failed();
  };
  try {
    const value = work();
    // An outcome that is already there must not be lost to a cancellation.
    if (typeof (value as PromiseLike<T> | undefined)?.then !== "function") return { value: value as T };
    const limit = { ms: timeouts.ofHooks(call), expired: () => report({ timedOut: true }) };
    return await call.wait(value, limit);
  } catch (error) {
    return report(errorFields(error));
  }
}
