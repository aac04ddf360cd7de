import { nanoid } from "nanoid";
import { checkFlag, checkId, checkKeys, checkOptions, checkString, isId } from "../base/options.js";
import type { SchemaInput, SchemaOutput, ToolContract } from "../base/tool-contract.js";
import type { Person, StandingGrant } from "../protocol/approval.js";
import { ToolferryError } from "../protocol/errors.js";
import type { Failure, Outcome } from "../protocol/outcome.js";
import type { Sensitivity, StandardSchema, ToolSpec } from "../protocol/tool.js";
import { Batch, type BatchCall, type BatchOptions } from "./batch.js";
import type { CallEvents, CallFinishedEvent } from "./call-events.js";
import type { Cluster } from "./cluster/cluster.js";
import type { Droppable } from "./cluster/post.js";
import type { Setting, SettingKind } from "./cluster/setting-records.js";
import { type CallOptions, type CheckedOutcome, callContract } from "./contract-call.js";
import type { Devices } from "./devices/devices.js";
import type { Invitee, InviteOptions } from "./devices/invitations.js";
import type { EventBus, ServerEvents } from "./events.js";
import type { CallOrigin, DispatchOptions, ToolCall } from "./hook/call.js";
import type { Hook } from "./hook/hook.js";
import type { Listener, ListenerInfo } from "./hook/listener.js";
import type { Runner } from "./hook/pending.js";
import { forgetGeneration, listGrants, revokeGrant, revokeGrants } from "./pipeline/approval/grants.js";
import { isUnknownWrite } from "./pipeline/batch/stages.js";
import { spentKey } from "./pipeline/guards/budget.js";
import type { Pipeline } from "./pipeline/pipeline.js";
import type { PolicySource } from "./pipeline/policy/policy.js";
import { readTaint, resetTaint } from "./pipeline/policy/taint.js";
import { type Level, type Settings, SubAgent } from "./pipeline/settings.js";
import type { Spool } from "./pipeline/shape/spool.js";
import type { StoredResults } from "./pipeline/shape/stored-results.js";
import type { ToolFilter } from "./pipeline/tool-filter.js";
import { readMessage, sendMessage } from "./send-message.js";
import type { Store } from "./store/store.js";
import type { Supervision } from "./supervision.js";
import { checkWaitOptions, type WaitOptions, waitForListener } from "./wait-for-listener.js";
import type { WatchHistory } from "./watch-history.js";

/** The parts of a server that a conversation's handle uses. */
export interface ConversationParts {
  hook: Hook;
  store: Store;
  settings: Settings;
  pipeline: Pipeline;
  spool: Spool | undefined;
  /** Only with a durable store. */
  cluster: Cluster | undefined;
  devices: Devices;
  supervision: Supervision;
  history: WatchHistory | undefined;
  /** Only with a durable store. */
  storedResults: StoredResults | undefined;
  events: EventBus;
  callEvents: CallEvents;
  extensions: { forget(conversationId: string): void };
  /** Fires when the server closes. */
  closed: AbortSignal;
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

/** Drops what this server holds of a conversation in memory, besides its settings. */
export function dropHeld(parts: ConversationParts, conversationId: string, what: Droppable): void {
  const { spool, pipeline, hook, callEvents, extensions } = parts;
  const others = what === "all" ? [hook.pending, callEvents, extensions] : [];
  for (const holder of [spool, pipeline.loops, ...others]) holder?.forget(conversationId);
}

/** A handle on one conversation. It is cheap, and any number of them may stand for the same one. */
export class Conversation {
  readonly #parts: ConversationParts;
  readonly #agent: SubAgent | undefined;
  readonly #origin: CallOrigin | undefined;

  /** @internal */
  constructor(
    /** The conversation's id, which a sub-agent shares with its parent. */
    readonly id: string,
    parts: ConversationParts,
    origin?: CallOrigin,
  ) {
    this.#parts = parts;
    this.#agent = origin?.agent as SubAgent | undefined;
    this.#origin = origin;
  }

  /** For a sub-agent, its id below the conversation, such as `research/fetch`. */
  get childId(): string | undefined {
    return this.#agent?.childId;
  }

  /**
   * The tools to advertise to the model, sorted by name. Exactly these can be dispatched.
   * `includeDeferred` adds those that a hook's `offer` defers, for a tool that searches them.
   */
  async tools(options: { includeDeferred?: boolean } = {}): Promise<ToolSpec[]> {
    checkKeys("tools", options, ["includeDeferred"]);
    checkFlag("tools: includeDeferred", options.includeDeferred);
    await this.#use();
    const view = { conversationId: this.id, agent: this.#agent, includeDeferred: options.includeDeferred };
    return structuredClone(this.#parts.pipeline.offer.tools(view));
  }

  /**
   * Narrows the tools on offer from now on, as for a planning stage. `undefined` offers all again. It is shared as
   * `setPolicy` is, and other servers offer nothing in place of a function.
   */
  setOffer(tools: ToolFilter | undefined): Promise<void> {
    return this.#change("offer", tools, (level) => level.setFilter(tools));
  }

  /**
   * Sets a policy until `forget()`. It can only tighten those above it, and holds on this server at once.
   * With a durable store the promise resolves when every server has it. It need not be awaited: if it rejects, this server
   * goes on trying. A function cannot be shared, so other servers refuse what it would have decided.
   */
  setPolicy(policy: PolicySource | undefined): Promise<void> {
    return this.#change("policy", policy, (level) => level.setPolicy(policy));
  }

  /** The calls that finished most recently on this server, oldest first. Needs the `telemetry.history` option. */
  history(): CallFinishedEvent[] {
    return this.#parts.callEvents.history(this.id);
  }

  /** The most secret result so far, where the policy tracks taint. Sub-agents share it. */
  taint(): Promise<Sensitivity> {
    return readTaint(this.#parts.store, this.id);
  }

  /**
   * Back to `public`, for when the application has dropped those results from the model's context.
   * A sub-agent's handle cannot do this, since the taint is its parent's too.
   */
  async resetTaint(): Promise<void> {
    if (this.#agent) throw new TypeError("resetTaint: only the conversation itself can reset its taint.");
    const { spool, pipeline, store } = this.#parts;
    // First, since the model could otherwise read the dropped results again.
    if (spool || pipeline.loops) await this.#drop("results");
    await resetTaint(store, this.id);
  }

  /** The standing grants that the server holds, oldest first. A listener has its own. */
  grants(): Promise<StandingGrant[]> {
    return listGrants(this.#parts.store, this.id);
  }

  /** Ends one of `grants()`. Resolves with `false` if there is no such grant. */
  revokeGrant(id: string): Promise<boolean> {
    return revokeGrant(this.#parts.store, this.id, id);
  }

  /** Ends the standing grants that the server holds, so that those calls are asked about again. */
  revokeGrants(): Promise<void> {
    return revokeGrants(this.#parts.store, this.id);
  }

  /**
   * For a conversation that has ended: cancels its calls, and drops all that is held of it, on every server and in the store. A
   * turn of it that is dispatched again then runs again.
   */
  async forget(): Promise<void> {
    await this.cancel();
    if (this.#agent) return;
    if (isId(this.id)) await this.#parts.devices.forget(this.id);
    const { hook, store } = this.#parts;
    const cleared = Promise.all([this.setPolicy(undefined), this.setOffer(undefined)]);
    // The grants are revoked first, in case the store fails before it has deleted them all.
    await Promise.all([this.#drop("all", cleared), hook.router.forget(this.id), this.revokeGrants()]);
    await this.#parts.history?.written(this.id);
    await Promise.all([resetTaint(store, this.id), store.forget(this.id)]);
    await Promise.all([forgetGeneration(store, this.id), store.delete(spentKey(this.id))]);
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
    checkWaitOptions(options);
    const { hook, events, closed, cluster, devices } = this.#parts;
    cluster?.keepFollowing(this.id);
    const release = devices.summons.keep(this.id);
    return waitForListener({ conversations: hook.conversations, events, closed }, this.id, options).finally(release);
  }

  /**
   * Lets a subject's device, or all of them, into this conversation until `dismiss` or `forget`. They join when it is
   * used. This is cheap to repeat, and does not wait for a device.
   * @example
   * await conversation.invite({ subject: "user-42", device: "laptop", context: { folder } });
   */
  async invite(options: InviteOptions): Promise<void> {
    this.#checkOwn("invite");
    await this.#parts.devices.invite(this.id, options);
  }

  /** Withdraws an invitation. The listeners that it let in are closed, and their calls fail. */
  async dismiss(invitee: Invitee): Promise<void> {
    this.#checkOwn("dismiss");
    await this.#parts.devices.dismiss(this.id, invitee);
  }

  /**
   * Closes one listener, given by id or name. Its client may listen again while its token or an invitation lets it.
   * @throws ToolferryError with the code `no_listener`.
   */
  async removeListener(listener: string): Promise<void> {
    this.#checkOwn("removeListener");
    await this.#follow();
    const found = this.#find(listener);
    if (found.peer.remote) await this.#parts.cluster?.removeListener(found);
    else this.#parts.hook.registry.remove(found);
  }

  /**
   * Runs a call and resolves with its one outcome. It rejects only for an option that is misspelt or out of range.
   * @example
   * const outcome = await conversation.dispatch({ id: "call_1", name: "read", args: { path: "a.txt" } });
   */
  dispatch(call: ToolCall, options: DispatchOptions = NO_OPTIONS): Promise<Outcome> {
    return this.#parts.hook.pending.dispatch(this.#parts.pipeline, this.id, call, options, this.#origin);
  }

  /**
   * Calls the tool of a `toolContract`, with checked types. A result that does not fit is `invalid_result`.
   * @example
   * const outcome = await conversation.call(greet, { name: "Ada" });
   */
  call<Input extends StandardSchema, Output extends StandardSchema>(
    contract: ToolContract<Input, Output>,
    args: SchemaInput<Input>,
    options: CallOptions = NO_OPTIONS,
  ): Promise<CheckedOutcome<SchemaOutput<Output>>> {
    const { hook, pipeline } = this.#parts;
    const dispatch = (runner: Runner, call: ToolCall, own: DispatchOptions): Promise<Outcome> =>
      hook.pending.dispatch(runner, this.id, call, own, this.#origin);
    return callContract(pipeline, dispatch, contract, args, options) as Promise<CheckedOutcome<SchemaOutput<Output>>>;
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
    const { pipeline } = this.#parts;
    const { pending, log } = this.#parts.hook;
    const view = { conversationId: this.id, agent: this.#agent };
    return new Batch(options, {
      dispatch: (call, own, place) => pending.dispatch(pipeline.inPlace(place), this.id, call, own, this.#origin),
      isUnknownWrite: (place, outcome) => isUnknownWrite(pipeline.offer, view, place, outcome),
      log,
    });
  }

  /**
   * Starts a call now, for a later `dispatch` with the same id, name, arguments and `turnId` to collect.
   * Resolves at once: with nothing, or with the failure of a call that could not be taken.
   */
  async forward(call: ToolCall, options: DispatchOptions = NO_OPTIONS): Promise<Failure | undefined> {
    return this.#parts.hook.pending.forward(this.#parts.pipeline, this.id, call, options, this.#origin);
  }

  /**
   * Sends the application's own message to every listener, in order with the tool calls, except that on a slow link it
   * overtakes a large one. It waits while all of them are behind, so that awaiting it paces a fast sender, and resolves
   * with their number.
   * @throws ToolferryError with the code `invalid_message`, `too_large` or `limit_reached`.
   */
  async send(data: unknown): Promise<number> {
    checkId("A conversation id", this.id);
    const value = readMessage(data, this.#parts.hook.limits);
    const following = this.#use();
    if (following) await following;
    return sendMessage(this.#listeners(), value);
  }

  /** Calls `handler` on each such event of this conversation, until the function that this returns is called. */
  on<Name extends keyof ServerEvents>(name: Name, handler: (event: ServerEvents[Name]) => unknown): () => void {
    checkId("A conversation id", this.id);
    const off = this.#parts.events.on(this.id, name, handler);
    this.#parts.cluster?.keepFollowing(this.id);
    return off;
  }

  /** A sub-agent: the same listeners, call ids of its own, and no more than its parent may do. */
  child(options: ChildOptions = {}): Conversation {
    checkKeys("child", options, ["id", "tools", "policy"]);
    const { id = nanoid(10), tools, policy } = options;
    checkId("child: id", id);
    const agent = new SubAgent(id, this.#agent);
    agent.setFilter(tools);
    agent.setPolicy(policy);
    return new Conversation(this.id, this.#parts, { ...this.#origin, agent });
  }

  /** Cancels every open call, those of sub-agents too, and resolves when each has its outcome. Later calls run. */
  async cancel(): Promise<void> {
    const { hook, cluster } = this.#parts;
    await Promise.all([hook.pending.cancel(this.id, this.childId), cluster?.cancel(this.id, this.childId)]);
  }

  /**
   * Cancels the open calls with this `callId`, or all, in a person's name: the model is told so, and watchers see who.
   * Resolves with their number. Stopping all also ends the listeners' background tasks.
   */
  async stop(options: { callId?: string; by?: Person } = {}): Promise<number> {
    this.#checkOwn("stop");
    checkKeys("stop", options, ["callId", "by"]);
    const { callId, by = {} } = options;
    if (callId !== undefined) checkId("stop: callId", callId);
    checkOptions("stop: by", by, { subject: checkString, name: checkString });
    return this.#parts.supervision.stop({ conversationId: this.id, callId, by: { ...by } });
  }

  /**
   * Moves writes to another listener, given by id or name. With none, the next call chooses afresh.
   * @throws ToolferryError with the code `no_listener`.
   */
  async reroute(listener?: string): Promise<void> {
    const { router, conversations } = this.#parts.hook;
    await this.#use();
    if (listener === undefined) return void (await router.forget(this.id));
    const found = this.#find(listener);
    if (found.name === undefined) throw new TypeError("reroute: only a listener with a name can hold writes.");
    await router.makeHome(conversations.find(this.id), found, true);
  }

  /** Drops what is held of the conversation: here at once, and on other servers and in the store once `ready`. */
  async #drop(what: Droppable, ready?: Promise<unknown>): Promise<void> {
    dropHeld(this.#parts, this.id, what);
    await ready;
    await this.#parts.cluster?.dropElsewhere(this.id, what);
    await this.#parts.storedResults?.forget(this.id);
  }

  /** Not `async`, since a mistake must be thrown to a caller who does not await. */
  #change(kind: SettingKind, setting: Setting, change: (level: Level) => void): Promise<void> {
    checkId("A conversation id", this.id);
    if (this.#agent) change(this.#agent);
    else this.#parts.settings.change(this.id, change);
    const shared = this.#agent ? undefined : this.#parts.cluster?.shareSetting(this.id, kind, setting);
    this.#parts.events.emit("toolsChanged", { conversationId: this.id });
    return shared ?? Promise.resolve();
  }

  /** With a durable store, resolves once the listeners on other servers are known here. */
  #follow(): Promise<void> | undefined {
    return isId(this.id) && !this.#parts.closed.aborted ? this.#parts.cluster?.follow(this.id) : undefined;
  }

  /** Resolves once the invited devices that are connected have joined, too. */
  #use(): Promise<void> | undefined {
    const summon = (): Promise<void> | undefined => this.#parts.devices.summons.summon(this.id);
    return this.#follow()?.then(summon) ?? summon();
  }

  #find(listener: string): Listener {
    const found = this.#listeners().find((each) => each.is(listener));
    if (found) return found;
    throw new ToolferryError("no_listener", `No listener "${listener}" is in this conversation.`);
  }

  #checkOwn(method: string): void {
    checkId("A conversation id", this.id);
    if (this.#agent) throw new TypeError(`${method}: this is for the conversation itself, not for a sub-agent.`);
  }

  #listeners(): readonly Listener[] {
    return this.#parts.hook.conversations.find(this.id).listeners;
  }
}
