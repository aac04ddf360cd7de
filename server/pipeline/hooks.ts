import { checkFunction, checkKeys, checkList } from "../../base/options.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import type { Tool, ToolDeclaration, ToolSpec } from "../../protocol/tool.js";
import type { Call } from "../hook/call.js";
import { errorFields } from "../log.js";
import type { CallIdentity, CallInfo, CallKeys } from "./call-info.js";
import type { PipelineContext, ServerToolContext } from "./context.js";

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

/** Your own additions to the pipeline. Each set runs in the order in which it was added. */
export interface Hooks {
  /** For audit events and logs. */
  name?: string;
  /** Server tools that come with it. */
  tools?: readonly Tool<unknown, ServerToolContext>[];
  /** Client tools that it pins. */
  clientTools?: readonly ToolDeclaration[];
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
  /** The conversation's `forget()` was called: drop whatever is held for it. */
  forget?(conversationId: string): void;
  /** The server is closing. */
  close?(): unknown;
}

export function checkHooks(hooks: Hooks): void {
  const methods = ["offer", "beforeCall", "afterCall", "aroundCall", "forget", "close"] as const;
  const known = ["name", "tools", "clientTools", ...methods];
  if (typeof hooks === "function") throw new TypeError("hooks must be an object, not a function. Call it first.");
  // A set of hooks may have methods of its own for the application, so only one with nothing we know is refused.
  if (!known.some((key) => key in (hooks ?? {}))) checkKeys("hooks", hooks, known);
  for (const key of Object.keys(hooks))
    if (/^(before|after|around|on[A-Z])/.test(key)) checkKeys("hooks", { [key]: 1 }, known);
  checkList("hooks.tools", hooks.tools);
  checkList("hooks.clientTools", hooks.clientTools);
  for (const method of methods) {
    checkFunction(`hooks.${method}`, hooks[method]);
  }
}

/** Runs one hook, which can neither hang a call nor outlast its cancellation. `failed` makes the call's failure. */
export async function runHook<T>(
  context: PipelineContext,
  call: Call,
  hooks: Hooks,
  work: () => Awaitable<T>,
  failed: () => Failure,
): Promise<{ value: T } | Failure> {
  const report = (fields: object): Failure => {
    context.hub.log.error(
      { conversationId: call.conversation.id, callId: call.id, hook: hooks.name, ...fields },
      "a hook failed",
    );
    return failed();
  };
  try {
    const value = work();
    // An outcome that is already there must not be lost to a cancellation.
    if (typeof (value as PromiseLike<T> | undefined)?.then !== "function") return { value: value as T };
    const limit = { ms: context.hub.forwarder.hookTimeoutOf(call), expired: () => report({ timedOut: true }) };
    return await call.wait(value, limit);
  } catch (error) {
    return report(errorFields(error));
  }
}
