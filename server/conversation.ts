import { nanoid } from "nanoid";
import { callSafely } from "../base/emitter.js";
import { checkDuration, checkFlag, checkId, checkKeys, checkSignal, isId } from "../base/options.js";
import { toValue, ValueError } from "../base/values.js";
import { describeThrown, ToolferryError } from "../protocol/errors.js";
import type { Failure, Outcome } from "../protocol/outcome.js";
import type { Sensitivity, ToolSpec } from "../protocol/tool.js";
import { Batch, type BatchCall, type BatchOptions } from "./batch.js";
import type { ServerEvents } from "./events.js";
import type { CallOrigin, DispatchOptions, ToolCall } from "./hook/call.js";
import type { Listener, ListenerInfo } from "./hook/listener.js";
import { CANCELLED } from "./hook/pending.js";
import { onAbort } from "./hook/signals.js";
import { errorFields } from "./log.js";
import type { PipelineContext } from "./pipeline/context.js";
import { revokeGrants } from "./pipeline/grants.js";
import { spentKey } from "./pipeline/guards/budget.js";
import { offeredTools } from "./pipeline/offer.js";
import { isUnknownWrite } from "./pipeline/order.js";
import type { PolicySource } from "./pipeline/policy/policy.js";
import { ChildScope, type Level } from "./pipeline/settings.js";
import { readTaint, resetTaint } from "./pipeline/taint.js";
import type { ToolFilter } from "./pipeline/tool-filter.js";
import type { CallFinishedEvent } from "./telemetry/lifecycle.js";

/** What `waitForListener` waits for. */
export interface WaitOptions {
  /** 300 s by default. */
  timeoutMs?: number;
  /** Ends the wait, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Only a listener that offers this tool. */
  tool?: string;
  /** Only the listener of this name. */
  name?: string;
}

/** What a sub-agent may do. It can only narrow what its parent may. */
export interface ChildOptions {
  /** A stable name, for finding its turns again after a restart. Random by default. */
  id?: string;
  /** Which of the parent's tools it is offered. */
  tools?: ToolFilter;
  /** Applies on top of those of its parent and the server. */
  policy?: PolicySource;
}

const NO_OPTIONS: DispatchOptions = Object.freeze({});

/** A handle on one conversation. It is cheap, and any number of them may stand for the same one. */
export class Conversation {
  readonly #context: PipelineContext;
  readonly #scope: ChildScope | undefined;
  readonly #origin: CallOrigin | undefined;

  /** @internal */
  constructor(
    /** The conversation's id, which a sub-agent shares with its parent. */
    readonly id: string,
    context: PipelineContext,
    origin?: CallOrigin,
  ) {
    this.#context = context;
    this.#scope = origin?.scope as ChildScope | undefined;
    this.#origin = origin;
  }

  /** For a sub-agent, its id below the conversation, such as `research/fetch`. */
  get childId(): string | undefined {
    return this.#scope?.childId;
  }

  /**
   * The tools to advertise to the model, sorted by name. Exactly these can be dispatched.
   * `includeDeferred` adds those that a hook's `offer` defers, for a tool that searches them.
   */
  async tools(options: { includeDeferred?: boolean } = {}): Promise<ToolSpec[]> {
    checkKeys("tools", options, ["includeDeferred"]);
    checkFlag("tools: includeDeferred", options.includeDeferred);
    await this.#follow();
    const view = { conversationId: this.id, scope: this.#scope, includeDeferred: options.includeDeferred };
    return structuredClone(offeredTools(this.#context, view));
  }

  /** Narrows the tools on offer from now on, as for a planning stage. `undefined` offers all again. */
  setOffer(tools: ToolFilter | undefined): void {
    this.#change((level) => level.setFilter(tools));
  }

  /** Sets a policy, which can only tighten those above it. It is held by this server until `forget()`. */
  setPolicy(policy: PolicySource | undefined): void {
    this.#change((level) => level.setPolicy(policy));
  }

  /** The calls that finished most recently on this server, oldest first. Needs the `telemetry.history` option. */
  history(): CallFinishedEvent[] {
    return this.#context.lifecycle.history(this.id);
  }

  /** The most secret result so far, where the policy tracks taint. Sub-agents share it. */
  taint(): Promise<Sensitivity> {
    return readTaint(this.#context.store, this.id);
  }

  /**
   * Back to `public`, for when the application has dropped those results from the model's context.
   * A sub-agent's handle cannot do this, since the taint is its parent's too.
   */
  async resetTaint(): Promise<void> {
    if (this.#scope) throw new TypeError("resetTaint: only the conversation itself can reset its taint.");
    // Or the model could read the dropped results again.
    this.#context.shaping.spool?.forget(this.id);
    this.#context.loops?.forget(this.id);
    await resetTaint(this.#context.store, this.id);
  }

  /** Ends the standing grants that the server holds, so that those calls are asked about again. */
  revokeGrants(): Promise<void> {
    return revokeGrants(this.#context.store, this.id);
  }

  /** For a conversation that has ended: cancels its calls, and drops its policy, offer, grants, taint, budget and history. */
  async forget(): Promise<void> {
    await this.cancel();
    if (this.#scope) return;
    const { hub, settings, lifecycle, store } = this.#context;
    this.setPolicy(undefined);
    this.setOffer(undefined);
    for (const holder of [hub.router, lifecycle]) holder?.forget(this.id);
    for (const hooks of settings.hooks) {
      const report = (error: unknown): void =>
        hub.log.error({ hook: hooks.name, ...errorFields(error) }, "a hook failed to forget");
      callSafely((id) => hooks.forget?.(id), this.id, report);
    }
    await Promise.all([this.resetTaint(), this.revokeGrants(), store.delete(spentKey(this.id))]);
  }

  /** Who is listening, in the order by which executors are chosen. */
  async listeners(): Promise<ListenerInfo[]> {
    await this.#follow();
    return this.#listeners().map((listener) => listener.info);
  }

  /**
   * Resolves once a listener is there, even one inside its resume window. One that only watches does not count.
   * @throws ToolferryError with the code `timeout` or `closed`, or the signal's reason.
   */
  async waitForListener(options: WaitOptions = {}): Promise<ListenerInfo> {
    checkId("A conversation id", this.id);
    checkKeys("waitForListener", options, ["timeoutMs", "signal", "tool", "name"]);
    const { timeoutMs = 300_000, signal, tool, name } = options;
    checkDuration("timeoutMs", timeoutMs, 0);
    checkSignal(signal);
    if (tool !== undefined) checkId("waitForListener: tool", tool);
    if (name !== undefined) checkId("waitForListener: name", name);
    const fits = (listener: Listener): boolean =>
      (name === undefined ? !listener.watch || listener.tools.size > 0 : listener.name === name) &&
      (tool === undefined || listener.tools.has(tool));
    const { closed, events } = this.#context;
    const undo: (() => void)[] = [];
    try {
      return await new Promise<ListenerInfo>((resolve, reject) => {
        const look = (): void => {
          const found = this.#listeners().find(fits);
          if (signal?.aborted) reject(signal.reason);
          else if (closed.aborted) reject(new ToolferryError("closed", "The server has closed."));
          else if (found) resolve(found.info);
        };
        const message = `No listener joined conversation "${this.id}" within ${timeoutMs} ms.`;
        const timer = setTimeout(() => reject(new ToolferryError("timeout", message)), timeoutMs);
        undo.push(() => clearTimeout(timer), onAbort(closed, look));
        undo.push(events.on(this.id, "listenerJoined", look), events.on(this.id, "toolsChanged", look));
        if (signal) undo.push(onAbort(signal, look));
        this.#context.cluster?.keepFollowing(this.id);
        look();
      });
    } finally {
      for (const step of undo) step();
    }
  }

  /**
   * Runs a call and resolves with its one outcome. It rejects only for an option that is misspelt or out of range.
   * @example
   * const outcome = await conversation.dispatch({ id: "call_1", name: "read", args: { path: "a.txt" } });
   */
  dispatch(call: ToolCall, options: DispatchOptions = NO_OPTIONS): Promise<Outcome> {
    return this.#context.hub.pending.dispatch(this.id, call, options, this.#origin);
  }

  /**
   * Runs a model response's calls, and resolves with one outcome for each, in call order, whatever happens.
   * @example
   * const outcomes = await conversation.dispatchBatch(calls, { turnId: response.id, signal });
   */
  async dispatchBatch(calls: readonly BatchCall[], options: BatchOptions = {}): Promise<Outcome[]> {
    if (!Array.isArray(calls)) throw new TypeError("dispatchBatch takes a list of calls.");
    const batch = this.batch(options);
    for (const call of calls) void batch.add(call);
    return batch.end();
  }

  /** A batch to which calls are added one by one, for a model that streams them. */
  batch(options: BatchOptions = {}): Batch {
    const { pending, log } = this.#context.hub;
    const view = { conversationId: this.id, scope: this.#scope };
    return new Batch(options, {
      dispatch: (call, own, place) => pending.dispatch(this.id, call, own, { ...this.#origin, place }),
      isUnknownWrite: (place, outcome) => isUnknownWrite(this.#context, view, place, outcome),
      log,
    });
  }

  /**
   * Starts a call now, for a later `dispatch` with the same id, name, arguments and `turnId` to collect.
   * Resolves at once: with nothing, or with the failure of a call that could not be taken.
   */
  async forward(call: ToolCall, options: DispatchOptions = NO_OPTIONS): Promise<Failure | undefined> {
    return this.#context.hub.pending.forward(this.id, call, options, this.#origin);
  }

  /**
   * Sends the application's own message to every listener, in order with the tool calls. It waits while all of them
   * are behind, so that awaiting it paces a fast sender, and resolves with their number.
   * @throws ToolferryError with the code `invalid_message`, `too_large` or `limit_reached`.
   */
  async send(data: unknown): Promise<number> {
    checkId("A conversation id", this.id);
    let value: unknown;
    try {
      value = toValue(data, this.#context.hub.limits);
    } catch (error) {
      const code = error instanceof ValueError && error.tooLarge ? "too_large" : "invalid_message";
      throw new ToolferryError(code, `The message cannot be sent: ${describeThrown(error)}.`);
    }
    const following = this.#follow();
    if (following) await following;
    const listeners = this.#listeners();
    const problems = listeners.map(({ link }) => link.backlogProblem?.(value));
    if (problems[0] && problems.every(Boolean)) throw new ToolferryError("limit_reached", problems[0]);
    for (const { link, listenerId } of listeners) {
      link.send({ type: "Message", conversationId: this.id, listenerId, data: value });
    }
    const waits = listeners.map(({ link }) => link.drained?.());
    if (waits.length > 0) await Promise.race(waits);
    return listeners.length;
  }

  /** Calls `handler` on each such event of this conversation, until the function that this returns is called. */
  on<Name extends keyof ServerEvents>(name: Name, handler: (event: ServerEvents[Name]) => unknown): () => void {
    checkId("A conversation id", this.id);
    const off = this.#context.events.on(this.id, name, handler);
    this.#context.cluster?.keepFollowing(this.id);
    return off;
  }

  /** A sub-agent: the same listeners, call ids of its own, and no more than its parent may do. */
  child(options: ChildOptions = {}): Conversation {
    checkKeys("child", options, ["id", "tools", "policy"]);
    const { id = nanoid(10), tools, policy } = options;
    checkId("child: id", id);
    const scope = new ChildScope(id, this.#scope);
    scope.setFilter(tools);
    scope.setPolicy(policy);
    return new Conversation(this.id, this.#context, { ...this.#origin, scope });
  }

  /** Cancels every open call, those of sub-agents too, and resolves when each has its outcome. Later calls run. */
  async cancel(): Promise<void> {
    const { hub, cluster } = this.#context;
    await Promise.all([hub.interrupt(this.id, this.childId, CANCELLED), cluster?.cancel(this.id, this.childId)]);
  }

  /**
   * Moves writes to another listener, given by id or name. With none, the next call chooses afresh.
   * @throws ToolferryError with the code `no_listener`.
   */
  async reroute(listener?: string): Promise<void> {
    const { router } = this.#context.hub;
    await this.#follow();
    if (listener === undefined) return void (await router.forget(this.id));
    const found = this.#listeners().find((each) => each.is(listener));
    if (!found) throw new ToolferryError("no_listener", `No listener "${listener}" is in this conversation.`);
    if (found.name === undefined) throw new TypeError("reroute: only a listener with a name can hold writes.");
    await router.settle(found, true);
  }

  #change(change: (level: Level) => void): void {
    checkId("A conversation id", this.id);
    if (this.#scope) change(this.#scope);
    else this.#context.settings.change(this.id, change);
    this.#context.events.emit("toolsChanged", { conversationId: this.id });
  }

  /** With a durable store, resolves once the listeners on other servers are known here. */
  #follow(): Promise<void> | undefined {
    return isId(this.id) && !this.#context.closed.aborted ? this.#context.cluster?.follow(this.id) : undefined;
  }

  #listeners(): readonly Listener[] {
    return this.#context.hub.roster.find(this.id).listeners;
  }
}
