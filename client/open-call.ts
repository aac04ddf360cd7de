import { returnedResult } from "../base/result.js";
import type { ClientFrame, ServerFrame, ToolResult } from "../protocol/frames.js";
import type { WireLimits } from "../protocol/limits.js";
import type { Effect, Preparation, Tool, ToolContext } from "../protocol/tool.js";

export type Forward = ServerFrame<"ToolCallForward">;

/** Records how far each call has got, for the next process. The first two methods refuse a call that they cannot record. */
export interface CallJournal {
  /** The server is about to be told that a person is being asked. */
  asking(call: OpenCall): void;
  /** The handler may start once this has resolved. */
  starting(call: OpenCall, tool: Tool): Promise<void> | undefined;
  finished(call: OpenCall, result: ToolResult): void;
  /** The ticket has left the ledger. */
  settled(ticket: string): void;
}

/** Where an open call's frames go. */
export interface CallChannel {
  /** Only with `state`. */
  readonly journal: CallJournal | undefined;
  readonly limits: WireLimits;
  /** Whether a progress update could be sent now. If not, the update is dropped. */
  readonly takesProgress: boolean;
  /** Sends a frame that is not sent again after a resume. */
  progress(frame: ClientFrame<"ToolProgress" | "ToolStatus">): void;
  /**
   * Sends a call's `status`. Resolves once `waiting` has left, or the server has answered `approved` with
   * `ToolCallProceed`, or the call is stopped.
   */
  report(call: OpenCall): Promise<void>;
  finish(call: OpenCall, result: ToolResult): void;
}

/** What a call's context needs of its listener. */
export interface CallHost {
  readonly signal: AbortSignal;
  /** Tells the client's own application of a progress update. */
  progressed(forward: Forward, update: unknown): void;
}

/** An entry of the ledger: a call that this client has been sent. */
export class OpenCall {
  /** The call's reply, kept from when the call finishes until the server acknowledges the reply. */
  reply: ClientFrame<"ReplyToTool"> | undefined;
  /** The abort reason, once the call is cancelled or has timed out. */
  stopped: DOMException | undefined;
  /** The reply's sequence number among the results and messages that this client has sent. */
  order = 0;
  /** The approval status last sent to the server, kept until `ToolCallProceed` comes. */
  status: ClientFrame<"ToolStatus"> | undefined;
  /** Ends the wait for `ToolCallProceed`. */
  proceed: (() => void) | undefined;
  // Made on first use: an AbortSignal costs more than all the rest of a small call.
  #controller: AbortController | undefined;

  constructor(
    readonly forward: Forward,
    readonly channel: CallChannel,
  ) {}

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.stopped) this.#controller.abort(this.stopped);
    return this.#controller.signal;
  }

  abort(reason: string): void {
    if (this.stopped || this.reply) return;
    this.stopped = new DOMException(`The call ended: ${reason}.`, reason === "timeout" ? "TimeoutError" : "AbortError");
    this.#controller?.abort(this.stopped);
    this.proceed?.();
  }

  /** Reports the approval status. After `waiting`, the call must not start until the server has answered `approved`. */
  report(status: Omit<ClientFrame<"ToolStatus">, "type" | "conversationId" | "listenerId" | "ticket">): Promise<void> {
    const { conversationId, listenerId, ticket } = this.forward;
    this.status = { type: "ToolStatus", conversationId, listenerId, ticket, ...status };
    return this.stopped ? Promise.resolve() : this.channel.report(this);
  }

  /** Tells the server the effect of a call that is within its provisional terms. The call does not wait for an answer. */
  confirm(effect: Effect): void {
    const { conversationId, listenerId, ticket } = this.forward;
    this.channel.progress({ type: "ToolStatus", conversationId, listenerId, ticket, state: "prepared", effect });
  }

  context(host: CallHost, prepared?: Preparation): ToolContext {
    return new CallContext(this, host.signal, prepared, (update, options) =>
      this.#progress(host, update, options?.partial),
    );
  }

  #progress(host: CallHost, update: unknown, partial: boolean | undefined): void {
    if (this.reply || this.stopped) return;
    host.progressed(this.forward, update);
    if (!this.channel.takesProgress) return;
    const { conversationId, listenerId, ticket } = this.forward;
    const { output, isError } = returnedResult(update, this.channel.limits);
    if (!isError)
      this.channel.progress({ type: "ToolProgress", conversationId, listenerId, ticket, update: output, partial });
  }
}

class CallContext implements ToolContext {
  /**
   * `signal` is an own property, so that it survives a spread. All contexts share this getter, which keeps them one
   * shape for V8.
   */
  static readonly #SIGNAL = {
    enumerable: true,
    get(this: CallContext): AbortSignal {
      return this.#call.signal;
    },
  };

  readonly conversationId: string;
  readonly callId: string;
  readonly turnId: string | undefined;
  readonly traceparent: string | undefined;
  declare readonly signal: AbortSignal;
  readonly #call: OpenCall;

  constructor(
    call: OpenCall,
    readonly listenerSignal: AbortSignal,
    readonly prepared: Preparation | undefined,
    readonly progress: ToolContext["progress"],
  ) {
    ({
      conversationId: this.conversationId,
      callId: this.callId,
      turnId: this.turnId,
      traceparent: this.traceparent,
    } = call.forward);
    this.#call = call;
    Object.defineProperty(this, "signal", CallContext.#SIGNAL);
  }
}
