import { type Bounds, boundedCache } from "../base/bounded-cache.js";
import { checkFlag, checkKeys, checkRange } from "../base/options.js";
import { copyValue, sizeOf } from "../base/values.js";
import type { Person } from "../protocol/approval.js";
import type { CallError, ClientNeed, Outcome } from "../protocol/outcome.js";
import type { Call } from "./hook/call.js";
import { personWhoEnded } from "./hook/ended-by.js";
import { type CallIdentity, identityOf } from "./pipeline/call-info.js";
import { attemptsOf } from "./pipeline/guards/retry.js";

/** What the server tells of its calls. */
export interface TelemetryOptions {
  /** How many finished calls `conversation.history()` keeps for each conversation. None by default. */
  history?: number;
  /** Put arguments and results into events, history and spans. They are left out by default. */
  includeContent?: boolean;
}

/** A call has been dispatched (`pending`), is `waiting` for a person, or is `running`. */
export interface CallStateEvent extends CallIdentity {
  state: "pending" | "waiting" | "running";
  /** What a `waiting` call lacks a client for. Unset while a person who is there is being asked. */
  need?: ClientNeed;
  /** The listener that runs it, once one is chosen. */
  executor: { id: string; subject: string; name: string | undefined } | undefined;
  /** With `includeContent`. */
  args?: unknown;
}

/** A call has its outcome. */
export interface CallFinishedEvent extends Omit<CallStateEvent, "state" | "need"> {
  /** When it was dispatched, in milliseconds since the epoch. */
  startedAt: number;
  ok: boolean;
  /** Its message can quote arguments or results, so that is only in `outcome`. */
  error: Omit<CallError, "message"> | undefined;
  attempts: number;
  /** Time before, between and after its runs: checks, its turn in a batch, people, and waits to retry. */
  waitingMs: number;
  /** Time from forwarding to the result, less any spent on its approval. */
  runningMs: number;
  /** Who allowed it, if a person did. */
  approvedBy: { subject: string | undefined; name: string | undefined } | undefined;
  /** Who refused it or stopped it, if a person did. */
  endedBy?: Person;
  /** With `includeContent`. */
  outcome?: Outcome;
}

/** One conversation's finished calls, oldest first. */
interface History {
  entries: { event: CallFinishedEvent; bytes: number }[];
  bytes: number;
}

interface CallEventSink {
  wants(conversationId: string, name: "callState" | "callFinished"): boolean;
  emit(name: "callState", event: CallStateEvent): void;
  emit(name: "callFinished", event: CallFinishedEvent): void;
}

const HISTORIES: Bounds<History> = {
  maxEntries: 100_000,
  maxAgeMs: 24 * 3_600_000,
  size: { max: 256 * 1024 * 1024, of: (history) => history.bytes },
};
const HISTORY_BYTES_PER_CONVERSATION = 16 * 1024 * 1024;

/** Turns each call's life into events, and keeps the recent past. */
export class CallEvents {
  readonly includeContent: boolean;
  readonly #keep: number;
  readonly #history = boundedCache<string, History>(HISTORIES);

  constructor(
    private readonly events: CallEventSink,
    options: TelemetryOptions = {},
  ) {
    checkKeys("telemetry", options, ["history", "includeContent"]);
    checkRange("telemetry.history", options.history, 0, 100_000);
    checkFlag("telemetry.includeContent", options.includeContent);
    this.#keep = Math.floor(options.history ?? 0);
    this.includeContent = options.includeContent === true;
  }

  changed(call: Call, outcome: Outcome | undefined): void {
    const { conversation } = call;
    const { phase } = call.clock;
    if (outcome) this.#finished(call, outcome);
    else if (phase !== "finished" && this.events.wants(conversation.id, "callState")) {
      const event: CallStateEvent = Object.assign(this.#describe(call), { state: phase });
      if (call.clock.cause?.need) event.need = call.clock.cause.need;
      this.events.emit("callState", event);
    }
  }

  /** Oldest first. */
  history(conversationId: string): CallFinishedEvent[] {
    return this.#history.peek(conversationId)?.entries.map(({ event }) => structuredClone(event)) ?? [];
  }

  forget(conversationId: string): void {
    this.#history.delete(conversationId);
  }

  clear(): void {
    this.#history.clear();
  }

  #finished(call: Call, outcome: Outcome): void {
    const { id } = call.conversation;
    if (this.#keep === 0 && !this.events.wants(id, "callFinished")) return;
    const { runningMs } = call.clock;
    // Adding to a spread object takes V8 several microseconds, which every call of a production server would pay.
    const event = this.#describe(call) as CallFinishedEvent;
    event.startedAt = Math.round(Date.now() - outcome.durationMs);
    event.ok = outcome.ok;
    event.error = outcome.error && withoutMessage(outcome.error);
    event.attempts = attemptsOf(call) ?? 1;
    event.waitingMs = Math.max(0, outcome.durationMs - runningMs);
    event.runningMs = runningMs;
    event.approvedBy = call.approvedBy;
    const endedBy = outcome.error && personWhoEnded(call, outcome.error);
    if (endedBy) event.endedBy = endedBy;
    if (this.includeContent) event.outcome = copyOf(outcome);
    if (this.#keep > 0) this.#remember(id, event);
    this.events.emit("callFinished", event);
  }

  #remember(conversationId: string, whole: CallFinishedEvent): void {
    const small = sizeOf(whole) < HISTORY_BYTES_PER_CONVERSATION / 4;
    const event = structuredClone(small ? whole : { ...whole, args: undefined, outcome: undefined });
    const entry = { event, bytes: sizeOf(event) };
    const { entries = [], bytes: before = 0 } = this.#history.get(conversationId) ?? {};
    let bytes = before + entry.bytes;
    entries.push(entry);
    while (entries.length > this.#keep || bytes > HISTORY_BYTES_PER_CONVERSATION) bytes -= entries.shift()?.bytes ?? 0;
    this.#history.set(conversationId, { entries, bytes });
  }

  #describe(call: Call): Omit<CallStateEvent, "state"> {
    const { executor } = call;
    const event = identityOf(call) as Omit<CallStateEvent, "state">;
    event.name = event.name.slice(0, 100);
    event.executor = executor && { id: executor.id, subject: executor.peer.subject, name: executor.name };
    if (this.includeContent) event.args = copyValue(call.args);
    return event;
  }
}

const withoutMessage = ({ message: _, ...error }: CallError): CallFinishedEvent["error"] => error;

/** An `aroundCall` hook can make an outcome that is not plain data. The call must not fail for being reported. */
function copyOf(outcome: Outcome): Outcome | undefined {
  try {
    return copyValue(outcome) as unknown as Outcome;
  } catch {
    return undefined;
  }
}
