import { callSafely, Emitter } from "../../base/emitter.js";
import { checkFlag, checkId, checkKeys, checkList } from "../../base/options.js";
import { dropNulls, problemWith } from "../../base/problem.js";
import { ValueError } from "../../base/values.js";
import { clientFrames } from "../../protocol/frames.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import type { ToolDeclaration, ToolSpec } from "../../protocol/tool.js";
import { Engine } from "../engine.js";
import { errorFields } from "../log.js";
import { offeredTools } from "../pipeline/offer.js";
import type { DispatchOptions, ToolCall } from "./call.js";
import { HOOK_OPTION_KEYS, type Hub, type ToolHookEvents, type ToolHookOptions } from "./hub.js";
import { type Link, type Listener, type ListenerInfo, type ListenerOptions, PERMISSIONS, Tickets } from "./listener.js";
import type { Reply, Resolution } from "./replies.js";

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
  readonly #hub: Hub;
  readonly #engine: Engine;
  readonly #listeners = new WeakMap<ListenerInfo, Listener>();

  constructor(options: ToolHookOptions = {}) {
    super(EVENTS);
    checkKeys("ToolHook", options, HOOK_OPTION_KEYS);
    this.#engine = new Engine(options);
    this.#hub = this.#engine.hub;
    for (const name of Object.keys(EVENTS) as (keyof ToolHookEvents)[]) {
      this.#engine.events.on(undefined, name, (event) => this.emit(name, event));
    }
  }

  /** The tools advertised to a conversation, sorted by name. Exactly these can be dispatched. */
  tools(conversationId: string): ToolSpec[] {
    return structuredClone(offeredTools(this.#engine, { conversationId, scope: undefined }));
  }

  /** Whether a call of this name is for a client to run. */
  isClientTool(conversationId: string, name: string): boolean {
    return this.#hub.router.offered(this.#hub.roster.find(conversationId), name) !== undefined;
  }

  /** Adds a listener. What this returns stands for it in the other methods. */
  registerListener(conversationId: string, options: ListenerOptions): ListenerInfo {
    checkId("A conversation id", conversationId);
    checkKeys("registerListener", options, ["tools", "send", "subject", "name", "can", "watch"]);
    if (typeof options.send !== "function") throw new TypeError("registerListener needs a send function.");
    if (this.#hub.pending.closing) throw new Error("The hook is closed.");
    const { tools = [], subject = "anonymous", can = PERMISSIONS, name, watch } = options;
    checkList("registerListener: tools", tools);
    checkId("registerListener: subject", subject);
    if (name !== undefined) checkId("registerListener: name", name);
    checkFlag("registerListener: watch", watch);
    if (
      !Array.isArray(can) ||
      !can.every((permission) => permission === "dispatch" || PERMISSIONS.includes(permission))
    ) {
      throw new TypeError(`registerListener: can must be a list of ${PERMISSIONS.join(", ")}.`);
    }
    const link: Link = {
      subject,
      can,
      tickets: new Tickets(),
      usesTickets: false,
      handlesApprovals: false,
      connected: true,
      // Deferred, so that a `send` that replies at once, or throws, never runs in the middle of the hook's work.
      send: (frame) => queueMicrotask(() => callSafely(options.send, frame, lost)),
    };
    const lost = (error: unknown): void => {
      this.#hub.log.warn({ conversationId, ...errorFields(error) }, "a listener's send failed");
      this.#hub.roster.leave(listener, "disconnected");
    };
    const listener = this.#hub.roster.join(conversationId, link, { tools, name, watch });
    return this.#handle(listener);
  }

  /** Replaces a listener's tools. */
  setTools(listener: ListenerInfo, tools: readonly ToolDeclaration[]): ListenerInfo {
    const found = this.#find(listener);
    this.#hub.roster.setTools(found, tools);
    return this.#handle(found);
  }

  /** Removes a listener. Its calls fail at once; other listeners are not touched. */
  unregisterListener(listener: ListenerInfo): void {
    this.#hub.roster.leave(this.#find(listener), "closed");
  }

  /** Checks a call, parks it, forwards it, and resolves with its one outcome. */
  dispatch(conversationId: string, call: ToolCall, options: DispatchOptions = {}): Promise<Outcome> {
    return this.#hub.pending.dispatch(conversationId, call, options);
  }

  /** Starts a call now, for a later `dispatch` of the same call to collect. Returns a failure if it is not taken. */
  forward(conversationId: string, call: ToolCall, options: DispatchOptions = {}): Failure | undefined {
    return this.#hub.pending.forward(conversationId, call, options);
  }

  /** Takes a reply from `listener`, which can settle only a call that was routed to it. It is checked as a frame is. */
  tryResolve(listener: ListenerInfo, reply: Reply): Resolution {
    const found = this.#find(listener);
    const frame = { ...reply, type: "ReplyToTool", conversationId: found.conversation.id };
    const problem = problemWith(clientFrames.ReplyToTool, dropNulls(frame));
    if (!problem) return this.#hub.replies.resolve(found, frame);
    return this.#hub.replies.malformed(found, frame, new ValueError(false, `invalid reply: ${problem}`));
  }

  /** Passes a progress update from `listener` to the `onProgress` of the call with that ticket. */
  progress(listener: ListenerInfo, ticket: string, update: unknown): void {
    this.#hub.replies.progress(this.#find(listener), { ticket, update });
  }

  /** What it holds at this moment. */
  stats(): { listeners: number; pendingCalls: number; earlyReplies: number } {
    return this.#hub.stats();
  }

  /** Fails what is pending, and leaves no timer or entry behind. */
  async close(): Promise<void> {
    await this.#engine.close();
  }

  /** @internal */
  protected override handlerFailed(event: string, error: unknown): void {
    this.#hub.log.error({ event, ...errorFields(error) }, "an event handler failed");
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
