import { forgetSource } from "../base/codec/large-value.js";
import { dropNulls } from "../base/drop-nulls.js";
import { callSafely, Emitter } from "../base/emitter.js";
import { errorFields } from "../base/log.js";
import { checkFlag, checkId, checkKeys, checkList, checkOptions } from "../base/options.js";
import { ValueError } from "../base/values.js";
import { clientShapes } from "../protocol/frame-shapes.js";
import type { Failure, Outcome } from "../protocol/outcome.js";
import { problemIn } from "../protocol/shape.js";
import type { ToolDeclaration, ToolSpec } from "../protocol/tool.js";
import type { DispatchOptions, ToolCall } from "./hook/call.js";
import { Hook, type ToolHookEvents } from "./hook/hook.js";
import type { Listener, ListenerInfo, ListenerOptions } from "./hook/listener.js";
import { HOOK_OPTIONS, type ToolHookOptions } from "./hook/options.js";
import { GRANTABLE, type ListenerFrame, PERMISSIONS, type Peer, Tickets } from "./hook/peer.js";
import type { Runner } from "./hook/pending.js";
import type { Reply, Resolution } from "./hook/replies.js";
import { findTool, type Offering } from "./pipeline/find-tool.js";
import { forwardToClient } from "./pipeline/forward.js";
import { openTelemetry } from "./pipeline/open-telemetry.js";
import { memoryRecorder } from "./pipeline/recorder.js";
import { DEFAULT_RESULT_CHARS, shape } from "./pipeline/shape/shape.js";
import { chain } from "./pipeline/stage.js";
import { Timeouts } from "./pipeline/timeouts.js";
import { validate } from "./pipeline/validate.js";
import { TurnMemory } from "./store/turn-memory.js";

const EVENTS = { listenerJoined: true, listenerLeft: true, toolsChanged: true, lateReply: true } as const;

/**
 * The pending map and its listeners with no transport: for carrying calls over a channel of your own.
 * @example
 * const hook = new ToolHook();
 * const listener = hook.registerListener("c1", { tools, send: (frame) => port.postMessage(frame) });
 * port.on("message", (reply) => hook.tryResolve(listener, reply));
 * const outcome = await hook.dispatch("c1", { id: "call_1", name: "read", args: { path: "a.txt" } });
 */
export class ToolHook extends Emitter<ToolHookEvents> {
  readonly #hook: Hook;
  readonly #turns = new TurnMemory();
  readonly #runner: Runner;
  readonly #listeners = new WeakMap<ListenerInfo, Listener>();

  constructor(options: ToolHookOptions = {}) {
    super(EVENTS);
    checkOptions("ToolHook", options, HOOK_OPTIONS, "");
    this.#hook = new Hook(options, { socketsHoldProcess: false, emit: (name, event) => this.emit(name, event) });
    const { router, limits, log, forwarder, watchers } = this.#hook;
    const recorder = memoryRecorder(this.#turns, forwarder);
    const everything: Offering = {
      canonical: (name) => name,
      admit: (call) => call.spec,
      alternatives: (call) => this.#offered(call.conversation.id),
    };
    const stages = [
      openTelemetry(false),
      recorder.stage,
      shape({ maxResultChars: DEFAULT_RESULT_CHARS, compress: undefined, spool: undefined, log }),
      findTool(router, everything),
      validate(limits),
    ];
    const forward = forwardToClient({ forwarder, watchers, recorder, timeouts: new Timeouts(options) });
    this.#runner = { run: chain(stages, forward), recall: recorder.recall };
  }

  /** The tools advertised to a conversation, sorted by name. Exactly these can be dispatched. */
  tools(conversationId: string): ToolSpec[] {
    return structuredClone(this.#offered(conversationId));
  }

  /** Whether a call of this name is for a client to run. */
  isClientTool(conversationId: string, name: string): boolean {
    return this.#hook.router.offered(this.#hook.conversations.find(conversationId), name) !== undefined;
  }

  /**
   * Adds a listener. What this returns stands for it in the other methods. If its `send` throws or rejects, the listener
   * has left.
   */
  registerListener(conversationId: string, options: ListenerOptions): ListenerInfo {
    checkId("A conversation id", conversationId);
    checkKeys("registerListener", options, ["tools", "send", "subject", "name", "can", "watch"]);
    if (typeof options.send !== "function") throw new TypeError("registerListener needs a send function.");
    if (this.#hook.pending.closing) throw new Error("The hook is closed.");
    const { tools = [], subject = "anonymous", can = PERMISSIONS, name, watch } = options;
    checkList("registerListener: tools", tools);
    checkId("registerListener: subject", subject);
    if (name !== undefined) checkId("registerListener: name", name);
    checkFlag("registerListener: watch", watch);
    if (!Array.isArray(can) || !can.every((permission) => GRANTABLE.includes(permission))) {
      throw new TypeError(`registerListener: can must be a list of ${PERMISSIONS.join(", ")}.`);
    }
    const peer: Peer = {
      subject,
      can,
      tickets: new Tickets(),
      usesTickets: false,
      handlesApprovals: false,
      connected: true,
      // Deferred, so that a `send` that replies at once, or throws, never runs in the middle of the hook's work.
      send: (frame: ListenerFrame) => queueMicrotask(() => callSafely(options.send, frame, lost)),
    };
    const lost = (error: unknown): void => {
      this.#hook.log.warn({ conversationId, ...errorFields(error) }, "a listener's send failed");
      this.#hook.registry.leave(listener, "disconnected");
    };
    const listener = this.#hook.registry.join(conversationId, peer, { tools, name, watch });
    return this.#handle(listener);
  }

  /** Replaces a listener's tools. */
  setTools(listener: ListenerInfo, tools: readonly ToolDeclaration[]): ListenerInfo {
    const found = this.#find(listener);
    this.#hook.registry.setTools(found, tools);
    return this.#handle(found);
  }

  /** Removes a listener. Its calls fail at once; other listeners are not touched. */
  unregisterListener(listener: ListenerInfo): void {
    this.#hook.registry.leave(this.#find(listener), "closed");
  }

  /** Checks a call, parks it, forwards it, and resolves with its one outcome. */
  dispatch(conversationId: string, call: ToolCall, options: DispatchOptions = {}): Promise<Outcome> {
    return this.#hook.pending.dispatch(this.#runner, conversationId, call, options);
  }

  /** Starts a call now, for a later `dispatch` of the same call to collect. Returns a failure if it is not taken. */
  forward(conversationId: string, call: ToolCall, options: DispatchOptions = {}): Failure | undefined {
    return this.#hook.pending.forward(this.#runner, conversationId, call, options);
  }

  /** Takes a reply from `listener`, which can settle only a call that was routed to it. It is checked as a frame is. */
  tryResolve(listener: ListenerInfo, reply: Reply): Resolution {
    const found = this.#find(listener);
    // The application may have decoded the reply itself, and changed it since.
    forgetSource(reply?.output);
    const frame = { ...reply, type: "ReplyToTool", conversationId: found.conversationId };
    const problem = problemIn(clientShapes.ReplyToTool, dropNulls(frame));
    if (!problem) return this.#hook.replies.resolve(found, frame);
    return this.#hook.replies.malformed(found, frame, new ValueError(false, `invalid reply: ${problem}`));
  }

  /** Passes a progress update from `listener` to the `onProgress` of the call with that ticket. */
  progress(listener: ListenerInfo, ticket: string, update: unknown): void {
    forgetSource(update);
    this.#hook.replies.progress(this.#find(listener), { ticket, update });
  }

  /** What it holds at this moment. */
  stats(): { listeners: number; pendingCalls: number; earlyReplies: number } {
    return this.#hook.stats();
  }

  /** Fails what is pending, and leaves no timer or entry behind. */
  async close(): Promise<void> {
    await this.#hook.close();
    this.#turns.clear();
  }

  /** @internal */
  protected override handlerFailed(event: string, error: unknown): void {
    this.#hook.log.error({ event, ...errorFields(error) }, "an event handler failed");
  }

  #offered(conversationId: string): ToolSpec[] {
    const { router, conversations } = this.#hook;
    return router.allOffered(conversations.find(conversationId)).map((tool) => tool.spec);
  }

  #handle(listener: Listener): ListenerInfo {
    const { info } = listener;
    this.#listeners.set(info, listener);
    return info;
  }

  #find(handle: ListenerInfo): Listener {
    const listener = this.#listeners.get(handle);
    if (!listener) throw new TypeError("The listener must be what this hook's registerListener returned.");
    return listener;
  }
}
