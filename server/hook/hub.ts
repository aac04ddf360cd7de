import { checkDuration, checkKeys, checkRange } from "../../base/options.js";
import { defaultLimits, type Limits } from "../../protocol/limits.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import type { ToolDeclaration } from "../../protocol/tool.js";
import { type Logger, readLogger } from "../log.js";
import type { AttemptContext } from "./attempt.js";
import type { Call, Interruption } from "./call.js";
import { Catalog } from "./catalog.js";
import { EarlyBudget } from "./early-budget.js";
import { Forwarder } from "./forwarder.js";
import { Pending, type Run } from "./pending.js";
import { type LateReply, Replies } from "./replies.js";
import { Roster, type RosterEvents } from "./roster.js";
import { Router } from "./router.js";
import { Uncollected } from "./uncollected.js";
import { Watchers } from "./watchers.js";

/** The options that a `ToolHook` and a server share. */
export interface ToolHookOptions {
  /** How long a call may take once it is forwarded. 300 s by default; a tool or a dispatch can set its own. */
  timeoutMs?: number;
  /** How long a person has to answer a question or an approval. One hour by default. */
  approvalTimeoutMs?: number;
  /** Client tools that are advertised whether or not anyone listens, and whose definitions no client can change. */
  clientTools?: readonly ToolDeclaration[];
  /** Refuse every client tool that is not in `clientTools`. */
  onlyClientTools?: boolean;
  /** Replaces some of `defaultLimits`. */
  limits?: Partial<Limits>;
  /** A pino logger. It is given ids, never tokens, arguments or results. */
  logger?: Logger;
}

export const HOOK_OPTION_KEYS = [
  "timeoutMs",
  "approvalTimeoutMs",
  "clientTools",
  "onlyClientTools",
  "limits",
  "logger",
];

/** The events that a `ToolHook` and a server share. */
export interface ToolHookEvents extends RosterEvents {
  /** A reply came after its call had timed out, been cancelled or lost its listener. */
  lateReply: LateReply;
}

export interface HubOwner {
  hasSockets: boolean;
  emit<Name extends keyof ToolHookEvents>(name: Name, event: ToolHookEvents[Name]): void;
  /** A call has moved to another phase. */
  changed(call: Call, outcome: Outcome | undefined): void;
  /** Asked for on first use, since the pipeline is built on the hub. */
  pipeline(): { run: Run; recall(call: Call, refusal: Failure): Promise<Outcome> } & Pick<AttemptContext, "approved">;
}

/** Below these the protocol's own frames would not fit. */
const LEAST: Partial<Limits> = { maxMessageBytes: 16 * 1024, maxHelloBytes: 256, maxDepth: 8, maxUsedCallIds: 0 };
/** Values are walked by recursion, `ws` keeps its limit in 32 bits, and escaped JSON must fit in one string. */
const MOST: Partial<Limits> = { maxDepth: 1000, maxMessageBytes: 2 ** 30, maxValueBytes: 2 ** 26 };

/** The hook's parts, wired together. `ToolHook` is its public face; a server's transport and pipeline use it whole. */
export class Hub {
  readonly limits: Limits;
  readonly log: Logger;
  readonly catalog: Catalog;
  readonly router: Router;
  readonly watchers: Watchers;
  readonly budget: EarlyBudget;
  readonly replies: Replies;
  readonly roster: Roster;
  readonly pending: Pending;
  readonly forwarder: Forwarder;
  readonly #uncollected: Uncollected;

  constructor(options: ToolHookOptions, owner: HubOwner) {
    const { timeoutMs = 300_000, approvalTimeoutMs = 3_600_000 } = options;
    checkDuration("timeoutMs", timeoutMs);
    checkDuration("approvalTimeoutMs", approvalTimeoutMs);
    const limits = readLimits(options.limits ?? {});
    const log = readLogger(options.logger);
    const catalog = new Catalog(limits, log, options.onlyClientTools ?? false);
    for (const tool of options.clientTools ?? []) catalog.fix(tool);

    const watchers = new Watchers(owner.changed);
    const router = new Router(catalog);
    const budget = new EarlyBudget(limits);
    const uncollected = new Uncollected(budget);
    const replies = new Replies(limits, budget, (late) => {
      log.info({ conversationId: late.conversationId, callId: late.callId }, "late reply");
      owner.emit("lateReply", late);
    });
    const emit = owner.emit.bind(owner) as ConstructorParameters<typeof Roster>[0]["emit"];
    const roster = new Roster({ catalog, router, replies, watchers, emit });
    const finished = options.logger ? (call: Call, outcome: Outcome) => logOutcome(log, call, outcome) : () => {};
    const run: Run = (call) => owner.pipeline().run(call);
    const recall = (call: Call, refusal: Failure) => owner.pipeline().recall(call, refusal);
    const pending = new Pending({ limits, log, roster, replies, watchers, budget, uncollected, run, recall, finished });
    const progress = (call: Call, update: unknown): void => pending.progress(call, update);

    this.limits = limits;
    this.log = log;
    this.catalog = catalog;
    this.router = router;
    this.watchers = watchers;
    this.budget = budget;
    this.replies = replies;
    this.roster = roster;
    this.pending = pending;
    this.forwarder = new Forwarder(
      {
        router,
        replies,
        watchers,
        progress,
        approvalTimeoutMs,
        socketsHoldProcess: owner.hasSockets,
        approved: (call, by, status) => owner.pipeline().approved(call, by, status),
      },
      { timeoutMs, approvalTimeoutMs },
    );
    this.#uncollected = uncollected;
  }

  stats(): { listeners: number; pendingCalls: number; earlyReplies: number } {
    return { listeners: this.roster.listeners, pendingCalls: this.pending.count, earlyReplies: this.budget.count };
  }

  /** Ends the open calls of a conversation, or of one sub-agent and those below it. */
  async interrupt(conversationId: string, childId: string | undefined, interruption: Interruption): Promise<void> {
    const calls = [...this.roster.find(conversationId).calls.values()].filter((call) => call.isWithin(childId));
    for (const call of calls) call.interrupt(interruption);
    // A call whose dispatch is still on the stack has no promise yet.
    await Promise.resolve();
    await Promise.all(calls.map((call) => call.outcome));
  }

  /** Gives every call its outcome and forgets everything. */
  async close(): Promise<void> {
    this.pending.closing = true;
    for (const conversation of [...this.roster.conversations.values()]) {
      for (const listener of conversation.listeners) this.roster.leave(listener, "shutdown");
      for (const call of conversation.calls.values()) {
        call.interrupt({ code: "unavailable", message: "The server shut down." });
      }
    }
    await this.pending.idle();
    this.#uncollected.clear();
    this.replies.clear();
    this.router.clear();
  }
}

function readLimits(given: Partial<Limits>): Limits {
  const limits = { ...defaultLimits };
  checkKeys("limits", given, Object.keys(limits));
  for (const name of Object.keys(given) as (keyof Limits)[]) {
    if (name.endsWith("Ms")) checkDuration(`limits.${name}`, given[name]);
    else checkRange(`limits.${name}`, given[name], LEAST[name] ?? 1, MOST[name]);
    limits[name] = given[name] ?? limits[name];
  }
  return limits;
}

function logOutcome(log: Logger, call: Call, { error, durationMs }: Outcome): void {
  // The tool's name is the model's text until it has been found among those on offer.
  const tool = call.tool?.spec.name;
  const fields = { conversationId: call.conversation.id, callId: call.id, tool, durationMs };
  if (error) log.info({ ...fields, code: error.code, ran: error.ran }, "call failed");
  else log.info(fields, "call succeeded");
}
