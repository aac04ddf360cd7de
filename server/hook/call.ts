import type { WireLimits } from "../../protocol/limits.js";
import type { Failure, Outcome, Ran } from "../../protocol/outcome.js";
import type { Effect, ToolSpec } from "../../protocol/tool.js";
import { isRecord, type Value } from "../../protocol/value.js";
import { type ArgumentProblem, misplacedArguments, readArguments } from "./arguments.js";
import { type Authorization, UNCONDITIONAL } from "./authorization.js";
import { CallClock } from "./call-clock.js";
import type { OfferedTool } from "./catalog.js";
import type { ConversationState } from "./conversations.js";
import type { Delivery } from "./delivery.js";
import { fingerprintOf, sha256 } from "./fingerprint.js";
import type { Listener } from "./listener.js";
import { type Interruption, type WaitLimit, Waits } from "./waits.js";

/** A model's tool call. */
export interface ToolCall {
  /** The model's id for the call. It need not be unique over time. */
  id: string;
  name: string;
  /** An object, or the model's JSON text. Nothing, or empty text, means `{}`. */
  args?: unknown;
}

/** How to dispatch one call. */
export interface DispatchOptions {
  /** Runs from forwarding. It replaces the tool's and the server's timeout. */
  timeoutMs?: number;
  /** Cancels the call. The client is told, and the handler's `signal` fires. */
  signal?: AbortSignal;
  /** Names the model response that made the call. With it, dispatching the same call again does not run it again. */
  turnId?: string;
  /** Gets each update that the handler gives to `progress`. */
  onProgress?(update: unknown): void;
  /** The `id` or `name` of the listener that must run the call. */
  listener?: string;
  /** How long to wait for an executor, approver or answerer that is not connected. It replaces the server's. */
  waitForClientMs?: number;
}

/** A sub-agent of a conversation. */
export interface Agent {
  readonly childId: string;
  readonly parent: Agent | undefined;
}

/** Who made a call, where it was not the conversation's own model. */
export interface CallOrigin {
  agent?: Agent | undefined;
  /** The call of the server tool that made it. */
  parent?: Call | undefined;
}

/** A parked attempt, or a server tool's handler. */
export interface Running {
  interrupt(interruption: Interruption): void;
  /** The open calls that a server tool has made. */
  readonly nested?: Set<Call>;
}

/**
 * An entry of the pending map: one dispatch, from its arrival to its outcome. It holds the call's identity and its
 * life. A stage that must remember more of a call keeps that in a `WeakMap` of its own.
 */
export class Call {
  /** The model's id and name, which the outcome repeats. */
  readonly id: string;
  readonly name: string;
  /** The call's key in its conversation's pending map. Sub-agents and server tools have ids of their own. */
  readonly key: string;
  readonly agent: Agent | undefined;
  readonly parent: Call | undefined;
  readonly clock = new CallClock();
  /** Why the model's arguments could not be read. `args` is then `{}`. */
  readonly problem: ArgumentProblem | undefined;
  /** A private copy of the arguments as the model gave them. */
  readonly given: Value;
  /** The arguments to run with. Validation, a hook or a person may replace them, but never changes them in place. */
  args: Value;
  /** The tool that the name stands for. Unset until the name has been looked up, and if it is not found. */
  tool!: OfferedTool;
  /** The tool's definition, with the corrections that the application has made to it. */
  spec!: ToolSpec;
  authorization: Authorization = UNCONDITIONAL;
  /** The last person who said yes, for watchers and events. */
  approvedBy: { subject: string | undefined; name: string | undefined } | undefined;
  executor: Listener | undefined;
  /** The running attempt or server tool. Interrupted when the call is cancelled. */
  running: Running | undefined;
  /** Whether the tool ran: the strongest answer so far, across attempts. */
  ran: Ran = "no";
  /** Whether anything was done for the call that a repeated dispatch must not do again. */
  acted = false;
  /** The latest reply that is still to be acknowledged. Its `earlier` leads to the others. */
  answered: Delivery | undefined;
  /** Set as soon as the dispatch that started the call returns. */
  outcome!: Promise<Outcome>;
  /**
   * The durable recorder's journal of the call. It is not in a `WeakMap`, since a value that refers to its own key
   * survives minor garbage collections, and so would every call.
   */
  journal: object | undefined;
  #interruption: Interruption | undefined;
  #fingerprint: string | undefined;
  #waits: Waits | undefined;

  constructor(
    readonly conversation: ConversationState,
    toolCall: ToolCall,
    readonly options: DispatchOptions,
    origin: CallOrigin | undefined,
    limits: WireLimits,
  ) {
    this.id = typeof toolCall?.id === "string" ? toolCall.id : "";
    this.name = typeof toolCall?.name === "string" ? toolCall.name : "";
    this.agent = origin?.agent;
    this.parent = origin?.parent;
    const childId = this.agent?.childId;
    this.key = keyOf(this.parent ? `${childId ?? ""}/${sha256(this.parent.key)}/` : childId, this.id);
    const read = readArguments(toolCall?.args, limits);
    this.args = this.given = read.args;
    this.problem = isRecord(toolCall) && toolCall.args === undefined ? misplacedArguments(toolCall) : read.problem;
  }

  /** The call's turn. A nested call takes its parent's as a label, without being recorded under it. */
  get turnId(): string | undefined {
    return this.options.turnId ?? this.parent?.turnId;
  }

  /** Equal for calls of one name with equal arguments. */
  get fingerprint(): string {
    this.#fingerprint ??= fingerprintOf([this.name, this.given, this.problem?.message ?? null]);
    return this.#fingerprint;
  }

  /** The call's own effect once its executor has described it, and until then its tool's. */
  get effect(): Effect {
    return this.authorization.kind === "unconditional" ? this.spec.effect : this.authorization.effect;
  }

  get interruption(): Interruption | undefined {
    return this.#interruption;
  }

  /** How often `wait` has been called. Waits for the store or for a client's reply do not go through it. */
  get waitCount(): number {
    return this.#waits?.count ?? 0;
  }

  /** Ends the call early. The stage that holds the call makes the outcome, since only it knows whether the tool ran. */
  interrupt(interruption: Interruption): void {
    if (this.#interruption) return;
    this.#interruption = interruption;
    this.running?.interrupt(interruption);
    this.endWaits(interruption);
  }

  endWaits(interruption: Interruption): void {
    this.#waits?.interrupt(interruption);
  }

  /** Waits for `work`. If the call is interrupted or `limit` runs out first, resolves with the call's failure. */
  wait<T>(work: T | Promise<T>, limit?: WaitLimit): Promise<{ value: T } | Failure> {
    return this.#ownWaits().wait(work, limit);
  }

  /** Waits for `ms`. Resolves with the call's failure if it is interrupted first. */
  async sleep(ms: number): Promise<Failure | undefined> {
    let timer: NodeJS.Timeout | undefined;
    const waited = await this.wait(new Promise((resolve) => (timer = setTimeout(resolve, ms))));
    clearTimeout(timer);
    return "ok" in waited ? waited : undefined;
  }

  /** For work on a result that is already there: an interruption gives the waits that `start` begins a moment to finish. */
  shielded<T>(start: () => T): T {
    const waits = this.#ownWaits();
    waits.shielded = true;
    try {
      return start();
    } finally {
      waits.shielded = false;
    }
  }

  /** Says that the call begins or ceases to wait for a person. The server tools that wait for it then do too. */
  awaitPerson(waiting: boolean): void {
    if (this.#ownWaits().countPerson(waiting)) this.parent?.awaitPerson(waiting);
  }

  onAwaitPerson(handler: (waiting: boolean) => void): void {
    this.#ownWaits().personHandlers.push(handler);
  }

  /** Whether this sub-agent, or one below it, made the call. Every call is within the conversation itself. */
  isWithin(childId: string | undefined): boolean {
    if (childId === undefined) return true;
    for (let agent = this.agent; agent; agent = agent.parent) if (agent.childId === childId) return true;
    return false;
  }

  #ownWaits(): Waits {
    this.#waits ??= new Waits(this);
    return this.#waits;
  }
}

/** A plain id is its own key. Other keys start with NUL, so the two kinds never collide. */
export function keyOf(childId: string | undefined, callId: string): string {
  return childId === undefined && callId.charCodeAt(0) !== 0 ? callId : `\0${JSON.stringify([childId, callId])}`;
}
