import { Emitter } from "../base/emitter.js";
import { errorFields, type Logger } from "../base/log.js";
import type { CallFinishedEvent, CallStateEvent } from "./call-events.js";
import type { ToolHookEvents } from "./hook/hook.js";
import type { ListenerInfo } from "./hook/listener.js";
import type { ClientNeededEvent } from "./pipeline/absence.js";
import type { DecisionEvent } from "./pipeline/audit.js";

/** What a server, and each of its conversations, can be listened to for. */
export interface ServerEvents extends ToolHookEvents {
  /** A call was dispatched, began to wait for a person, or began to run. */
  callState: CallStateEvent;
  /** A call has its outcome. */
  callFinished: CallFinishedEvent;
  /** The audit trail: every decision on whether a call may run. */
  decision: DecisionEvent;
  /** A call has begun to wait for a client, under `waitForClientMs`. */
  clientNeeded: ClientNeededEvent;
  /** A client called `listener.send`. */
  message: { conversationId: string; listener: ListenerInfo; data: unknown };
  /** Messages from a listener's client were lost while it was away. */
  messageGap: { conversationId: string; listener: ListenerInfo; missed: number };
}

const EVENTS = {
  listenerJoined: true,
  listenerLeft: true,
  toolsChanged: true,
  lateReply: true,
  callState: true,
  callFinished: true,
  decision: true,
  clientNeeded: true,
  message: true,
  messageGap: true,
} as const;

class LoggingEmitter extends Emitter<ServerEvents> {
  subscriptions = 0;

  constructor(private readonly log: Logger) {
    super(EVENTS);
  }

  protected override handlerFailed(event: string, error: unknown): void {
    this.log.error({ event, ...errorFields(error) }, "an event handler failed");
  }
}

/** Gives each event to those who listen to the whole server and to those who listen to its conversation. */
export class EventBus {
  readonly #all: LoggingEmitter;
  readonly #byConversation = new Map<string, LoggingEmitter>();

  constructor(private readonly log: Logger) {
    this.#all = new LoggingEmitter(log);
  }

  /** Subscribes to one conversation or, with no id, to all. Returns the function that unsubscribes. */
  on<Name extends keyof ServerEvents>(
    conversationId: string | undefined,
    name: Name,
    handler: (event: ServerEvents[Name]) => unknown,
  ): () => void {
    if (conversationId === undefined) return this.#all.on(name, handler);
    const emitter = this.#byConversation.get(conversationId) ?? new LoggingEmitter(this.log);
    let off: (() => void) | undefined = emitter.on(name, handler);
    this.#byConversation.set(conversationId, emitter);
    emitter.subscriptions++;
    return () => {
      if (!off) return;
      off();
      off = undefined;
      if (--emitter.subscriptions === 0) this.#byConversation.delete(conversationId);
    };
  }

  /** Whether anyone would get this event, for events that cost something to make. */
  wants(conversationId: string, name: keyof ServerEvents): boolean {
    return (
      this.#all.has(name) || (this.#byConversation.size > 0 && !!this.#byConversation.get(conversationId)?.has(name))
    );
  }

  /** Whether the application has a handler on this conversation. */
  follows(conversationId: string): boolean {
    return this.#byConversation.has(conversationId);
  }

  /** A `remote` event goes only to the conversation's handlers, so that server-wide handlers get it once in a cluster. */
  emit<Name extends keyof ServerEvents>(name: Name, event: ServerEvents[Name], remote = false): void {
    if (!remote) this.#all.emit(name, event);
    this.#byConversation.get(event.conversationId)?.emit(name, event);
  }

  clear(): void {
    this.#byConversation.clear();
  }
}
