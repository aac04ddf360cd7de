import { createHash } from "node:crypto";
import { canonical } from "../../base/values.js";
import type { ServerFrame } from "../../protocol/frames.js";
import type { WireLimits } from "../../protocol/limits.js";
import type { Failure, Outcome, Ran } from "../../protocol/outcome.js";
import type { ToolSpec } from "../../protocol/tool.js";
import type { Value } from "../../protocol/value.js";
import { type ArgumentProblem, readArguments } from "./arguments.js";
import type { OfferedTool } from "./catalog.js";
import type { ConversationState } from "./conversation-state.js";
import type { Delivery, Journal } from "./delivery.js";
import type { Listener } from "./listener.js";
import { fail } from "./outcomes.js";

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
}

/** Why a call is being ended from outside. */
export interface Interruption {
  code: "cancelled" | "timeout" | "approval_timeout" | "unavailable";
  message: string;
}

/** Where a call is in its life, as watchers see it. `waiting` means waiting for a person. */
export type CallPhase = "pending" | "waiting" | "running" | "finished";

/** The conversation or sub-agent that a call belongs to. */
export interface Scope {
  /** Undefined for the conversation itself. */
  readonly childId: string | undefined;
  readonly parent: Scope | undefined;
}

/** What the pipeline adds to a dispatch. */
export interface CallOrigin {
  scope?: Scope | undefined;
  /** The server tool's call that made it. */
  parent?: Call | undefined;
  /** Its place in a batch. */
  place?: { releaseSlot(): void; reclaimSlot(): void } | undefined;
}

const SHIELD_GRACE_MS = 1000;

/** An entry of the pending map: one dispatch, from its arrival to its outcome. */
export class Call {
  /** The model's id and name, which the outcome repeats. */
  readonly id: string;
  readonly name: string;
  /** Its key in the conversation's map. Sub-agents have ids of their own. */
  readonly key: string;
  readonly scope: Scope | undefined;
  readonly parent: Call | undefined;
  readonly place: CallOrigin["place"];
  readonly startedAt = performance.now();
  /** Our own copy, or `{}` with a `problem`. */
  args: Value;
  readonly problem: ArgumentProblem | undefined;
  /** Set by the first stage. */
  tool!: OfferedTool;
  /** The tool as the policies hold it to be. */
  spec!: ToolSpec;
  /** A hook's or a guard's choice of timeout. */
  timeoutMs: number | undefined;
  /** A hook wants to know its own effect, whether or not a policy does. */
  mustPrepare = false;
  approvedBy: { subject: string | undefined; name: string | undefined } | undefined;
  /** While a server tool runs: its timeout, and the open calls that it has made. */
  clock: { pause(): void; resume(): void } | undefined;
  nested: Set<Call> | undefined;
  executor: Listener | undefined;
  /** The strongest word so far, across attempts. */
  ran: Ran = "no";
  /** Whether anything was done for it that a repeated dispatch must not do again. */
  acted = false;
  /** Only with a durable store. */
  journal: Journal | undefined;
  /** A server before this one had let it through the guards. */
  recovered = false;
  /** Started by `forward()`, and not collected so far. */
  uncollected = false;
  /** What the executor must hold the call to, once a policy or a person has decided on it. */
  terms: ServerFrame<"ToolCallForward">["terms"];
  /** Where its executor asks on the server's behalf: the key of what "allow for this conversation" would grant. */
  grantOnOffer: string | undefined;
  /** The listener on whose account of the call those terms were made. */
  describedBy: Listener | undefined;
  /** What guards have done: counted attempts, let it through as a probe, or given it a recent result. */
  attempts: number | undefined;
  probe = false;
  reused = false;
  traceparent: string | undefined;
  /** How long people have been waited for so far. */
  askedMs = 0;
  /** What the model should know besides the result. */
  notes: string[] | undefined;
  interruption: Interruption | undefined;
  /** Its attempt, or its server tool, while there is one. */
  waiter: { interrupt(interruption: Interruption): void } | undefined;
  /** The last reply that is still to be acknowledged; it leads to any earlier ones. */
  answered: Delivery | undefined;
  /** The `onProgress` of dispatches that joined this one. */
  followers: Set<(update: unknown) => void> | undefined;
  /** How watchers know it, and the arguments they last saw. */
  shown: { key: string; args: Value | undefined } | undefined;
  outcome!: Promise<Outcome>;
  #fingerprint: string | undefined;
  #waits: Set<(interruption: Interruption) => void> | undefined;
  #phase: CallPhase = "pending";
  #runningSince: number | undefined;
  #ranMs = 0;
  #shielded = false;
  #peopleAwaited = 0;

  constructor(
    readonly conversation: ConversationState,
    request: ToolCall,
    readonly options: DispatchOptions,
    origin: CallOrigin | undefined,
    limits: WireLimits,
  ) {
    this.id = typeof request?.id === "string" ? request.id : "";
    this.name = typeof request?.name === "string" ? request.name : "";
    this.scope = origin?.scope;
    this.parent = origin?.parent;
    this.place = origin?.place;
    const childId = this.scope?.childId;
    this.key = keyOf(this.parent ? `${childId ?? ""}/${sha256(this.parent.key)}/` : childId, this.id);
    const read = readArguments(request?.args, limits);
    this.args = read.args;
    this.problem = read.problem;
  }

  get phase(): CallPhase {
    return this.#phase;
  }

  set phase(phase: CallPhase) {
    this.stopRunning();
    if (phase === "running") this.#runningSince = performance.now();
    this.#phase = phase;
  }

  /** Time spent running, as against waiting for checks, a turn or a person. */
  get runningMs(): number {
    return this.#ranMs + (this.#runningSince === undefined ? 0 : performance.now() - this.#runningSince);
  }

  stopRunning(): void {
    this.#ranMs = this.runningMs;
    this.#runningSince = undefined;
  }

  /** The turn that it belongs to. A nested call takes its parent's as a label, without being recorded under it. */
  get turnId(): string | undefined {
    return this.options.turnId ?? this.parent?.turnId;
  }

  /** Equal for calls of one name with equal arguments. It must first be read before any stage changes them. */
  get fingerprint(): string {
    this.#fingerprint ??= fingerprintOf([this.name, this.args, this.problem?.message ?? null]);
    return this.#fingerprint;
  }

  /** Ends the call early. The stage that holds it makes the outcome, since only it knows whether the tool ran. */
  interrupt(interruption: Interruption): void {
    if (this.interruption) return;
    this.interruption = interruption;
    this.waiter?.interrupt(interruption);
    this.endWaits(interruption);
  }

  endWaits(interruption: Interruption): void {
    if (this.#waits) for (const interrupt of this.#waits) interrupt(interruption);
  }

  /** Waits for `work`, unless the call is interrupted or `limit` runs out first: then this is the call's failure. */
  wait<T>(work: T | Promise<T>, limit?: { ms: number; expired: () => Failure }): Promise<{ value: T } | Failure> {
    const shielded = this.#shielded;
    this.#waits ??= new Set();
    const waits = this.#waits;
    return new Promise((resolve, reject) => {
      let timer = limit && setTimeout(() => end(() => resolve(limit.expired())), limit.ms);
      const interrupt = ({ code, message }: Interruption): void => {
        const stop = (): void => end(() => resolve(fail(this, code, message)));
        if (!shielded) return stop();
        clearTimeout(timer);
        timer = setTimeout(stop, SHIELD_GRACE_MS);
      };
      const end = (settle: () => void): void => {
        if (!waits.delete(interrupt)) return;
        clearTimeout(timer);
        settle();
      };
      waits.add(interrupt);
      Promise.resolve(work).then(
        (value) => end(() => resolve({ value })),
        (error) => end(() => reject(error)),
      );
      if (this.interruption) interrupt(this.interruption);
    });
  }

  /** For work on a result that is already there, which an interruption gives a moment to finish rather than ends. */
  shielded<T>(start: () => T): T {
    this.#shielded = true;
    try {
      return start();
    } finally {
      this.#shielded = false;
    }
  }

  /** A call that waits for a person holds no slot, and stops the clocks of the server tools that wait for it. */
  awaitPerson(waiting: boolean): void {
    const before = this.#peopleAwaited;
    this.#peopleAwaited += waiting ? 1 : -1;
    if (before > 0 && this.#peopleAwaited > 0) return;
    if (waiting) this.place?.releaseSlot();
    else if (this.clock) this.place?.reclaimSlot();
    if (waiting) this.clock?.pause();
    else this.clock?.resume();
    if (this.clock && waiting) this.stopRunning();
    else if (this.clock && this.#phase === "running") this.#runningSince = performance.now();
    this.parent?.awaitPerson(waiting);
  }

  /** Whether its terms are good on `listener`: it must check them, and an approval is for one machine. */
  termsHoldOn(listener: Listener): boolean {
    const by = this.describedBy;
    if (!by || by === listener) return true;
    if (by.link.handlesApprovals && !listener.link.handlesApprovals) return false;
    return (
      !this.terms?.approved ||
      (by.name !== undefined && by.name === listener.name && by.link.subject === listener.link.subject)
    );
  }

  isWithin(childId: string | undefined): boolean {
    if (childId === undefined) return true;
    for (let scope = this.scope; scope; scope = scope.parent) if (scope.childId === childId) return true;
    return false;
  }
}

/** A plain id is its own key. The rest start with NUL, so the two kinds never meet. */
export function keyOf(childId: string | undefined, callId: string): string {
  return childId === undefined && callId.charCodeAt(0) !== 0 ? callId : `\0${JSON.stringify([childId, callId])}`;
}

const sha256 = (data: string | Uint8Array): string => createHash("sha256").update(data).digest("base64url");

export function fingerprintOf(value: unknown): string {
  return sha256(canonical(value, sha256));
}
