import { type Logger, readLogger } from "../../base/log.js";
import type { Limits } from "../../protocol/limits.js";
import type { Outcome } from "../../protocol/outcome.js";
import type { Call } from "./call.js";
import { Catalog } from "./catalog.js";
import { Conversations } from "./conversations.js";
import { EarlyAllowance } from "./early-allowance.js";
import { Forwarder } from "./forwarder.js";
import { readLimits, type ToolHookOptions } from "./options.js";
import { Pending } from "./pending.js";
import { type EmitRegistryEvent, ListenerRegistry, type RegistryEvents } from "./registry.js";
import { type LateReply, Replies } from "./replies.js";
import { Router } from "./router.js";
import { Watchers } from "./watchers.js";

/** The events that a `ToolHook` and a server share. */
export interface ToolHookEvents extends RegistryEvents {
  /** A reply came after its call had timed out, been cancelled or lost its listener. */
  lateReply: LateReply;
}

export interface HookOwner {
  /** Whether open sockets keep the process alive, so that deadline timers need not. */
  socketsHoldProcess: boolean;
  /** `remote` marks what happened to a listener of another server. */
  emit<Name extends keyof ToolHookEvents>(name: Name, event: ToolHookEvents[Name], remote?: boolean): void;
  /** A call has moved to another phase, or has its outcome. */
  callChanged?(call: Call, outcome: Outcome | undefined): void;
}

/** Listeners and the pending map: the hook's parts, built in order. Users of it `Pick` the parts that they need. */
export class Hook {
  readonly limits: Limits;
  readonly log: Logger;
  readonly conversations = new Conversations();
  readonly catalog: Catalog;
  readonly router: Router;
  readonly watchers: Watchers;
  readonly replies: Replies;
  readonly registry: ListenerRegistry;
  readonly pending: Pending;
  readonly forwarder: Forwarder;
  readonly #early: EarlyAllowance;

  constructor(options: ToolHookOptions, { socketsHoldProcess, emit, callChanged }: HookOwner) {
    const { conversations } = this;
    const limits = readLimits(options.limits);
    const log = readLogger(options.logger);
    const catalog = new Catalog(limits, log, options.onlyClientTools ?? false);
    for (const tool of options.clientTools ?? []) catalog.fix(tool);
    const router = new Router(catalog);
    const watchers = new Watchers(conversations, log, (call, outcome) => {
      callChanged?.(call, outcome);
      if (outcome && options.logger) logOutcome(log, call, outcome);
    });
    const early = new EarlyAllowance(limits);
    const replies = new Replies(limits, conversations, early, (late) => {
      log.info({ conversationId: late.conversationId, callId: late.callId }, "late reply");
      emit("lateReply", late);
    });

    this.limits = limits;
    this.log = log;
    this.catalog = catalog;
    this.router = router;
    this.watchers = watchers;
    this.replies = replies;
    this.registry = new ListenerRegistry({
      conversations,
      catalog,
      replies,
      watchers,
      emit: emit as EmitRegistryEvent,
    });
    this.pending = new Pending({ limits, log, conversations, replies, watchers, early });
    this.forwarder = new Forwarder({ router, replies, watchers, socketsHoldProcess });
    this.#early = early;
  }

  stats(): { listeners: number; pendingCalls: number; earlyReplies: number } {
    return { listeners: this.registry.count, pendingCalls: this.pending.count, earlyReplies: this.#early.count };
  }

  /** Gives every call its outcome and forgets everything. */
  async close(): Promise<void> {
    this.pending.closing = true;
    for (const conversation of this.conversations.all()) {
      for (const listener of conversation.listeners) this.registry.leave(listener, "shutdown");
      for (const call of conversation.calls.values()) {
        call.interrupt({ code: "unavailable", message: "The server shut down." });
      }
    }
    await this.pending.idle();
    this.pending.clear();
    this.replies.clear();
    this.router.clear();
  }
}

function logOutcome(log: Logger, call: Call, { error, durationMs }: Outcome): void {
  // The tool's name is the model's text until it has been found among those on offer.
  const tool = call.tool?.spec.name;
  const fields = { conversationId: call.conversation.id, callId: call.id, tool, durationMs };
  if (error) log.info({ ...fields, code: error.code, ran: error.ran }, "call failed");
  else log.info(fields, "call succeeded");
}
