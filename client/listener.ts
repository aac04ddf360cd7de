import { givesWay, specOf } from "../base/define-tool.js";
import { Emitter } from "../base/emitter.js";
import { checkFlag, checkId, checkKeys, checkOptions, countFrom, countUpTo } from "../base/options.js";
import { smallValue, toValue, ValueError } from "../base/values.js";
import type { StandingGrant } from "../protocol/approval.js";
import { describeThrown, ToolferryError } from "../protocol/errors.js";
import type { ClientFrame, Feature, ServerFrame } from "../protocol/frames.js";
import type { WireLimits } from "../protocol/limits.js";
import type { Tool } from "../protocol/tool.js";
import type { TrustMode } from "../protocol/trust.js";
import { HostRules, type TrustOptions } from "./host-rules.js";
import type { Forward } from "./open-call.js";
import { type CallHistory, type ConversationGrant, mergeCall, type Peer, type WatchedCall } from "./watched-call.js";

/** What `client.listen` takes. */
export interface ListenOptions extends TrustOptions {
  /** The tools that this listener lends to the conversation. */
  tools?: readonly Tool[];
  /**
   * A stable name, such as the machine's. A conversation's writes stay with it, and a later listener of the same
   * name and subject takes its place.
   */
  name?: string;
  /** Be told of every call in the conversation, through `calls` and the `call` event. */
  watch?: boolean;
  /** Any small JSON value that describes this listener, such as its machine. The server and watchers see it. */
  info?: unknown;
}

/** The events that a listener emits. */
export interface ListenerEvents {
  /** What the server gave to `conversation.send`. Messages wait for the first handler, up to 1,000 of them. */
  message: unknown;
  /** Messages may have been lost, from the server (`incoming`) or to it (`outgoing`). */
  gap: { direction: "incoming" | "outgoing" };
  /** One of this listener's own tools has reported progress. It needs no `watch`, and comes while the server is away too. */
  progress: { callId: string; name: string; args: unknown; update: unknown };
  /** With `watch`: a call has changed state or reported progress. */
  call: WatchedCall;
  /** With `watch`: a listener has come, gone, lost or regained its socket, or replaced its tools. */
  peers: Peer[];
  /** The listener has closed. `error` gives the cause, unless the application closed it. */
  close: { error: ToolferryError | undefined };
}

/** A request about a listener's conversation, without its address. */
export type Supervising =
  | { type: "Stop"; key?: string }
  | { type: "GetHistory"; before?: number; limit?: number }
  | { type: "GetGrants" }
  | { type: "RevokeGrant"; id: string };

/** What a listener needs of its client. */
export interface ListenerOwner {
  readonly limits: WireLimits;
  /** Registers the listener with the server, or replaces its tools there. */
  register(listener: Listener): Promise<unknown>;
  isRegistered(listener: Listener): boolean;
  supervise(listener: Listener, ask: Supervising): Promise<unknown>;
  serverHas(feature: Feature): boolean;
  send(frame: ClientFrame<"Message">): Promise<void> | undefined;
  unlisten(listener: Listener): Promise<void>;
}

const EVENTS = { message: true, gap: true, progress: true, call: true, peers: true, close: true } as const;
/** @internal */
export const MAX_UNREAD = 1000;

/** This client's presence in one conversation. It lasts across reconnections, until it is closed. */
export class Listener extends Emitter<ListenerEvents> {
  /**
   * The server's id for this listener, by which a dispatch can name it. A reconnection that is not a resume changes the
   * id.
   */
  readonly id: string = "";
  /** The tools that the server would not take, and why. */
  readonly refused: { name: string; reason: string }[] = [];
  /** @internal */
  readonly rules: HostRules;
  readonly #calls = new Map<string, WatchedCall>();
  readonly #closed = new AbortController();
  readonly #owner: ListenerOwner;
  readonly #options: ListenOptions;
  /**
   * The tool set that the server last accepted, then each set that awaits the server's answer. The newest is in force.
   */
  #toolSets: Map<string, Tool>[];
  #unread: unknown[] | undefined = [];
  #overflowed = false;
  #peers: Peer[] = [];

  /** @internal */
  constructor(
    /** The conversation that this listener has joined. */
    readonly conversationId: string,
    /** @internal */
    public listenerId: number,
    options: ListenOptions,
    owner: ListenerOwner,
    /** @internal The name of the device whose listener this is. It then leaves the server while it is idle. */
    readonly device?: string,
  ) {
    super(EVENTS);
    checkId("A conversation id", conversationId);
    checkKeys("listen", options, [
      "tools",
      "name",
      "watch",
      "info",
      "trust",
      "rules",
      "approve",
      "acceptRemoteApprovals",
    ]);
    if (options.name !== undefined) checkId("listen: name", options.name);
    checkFlag("listen: watch", options.watch);
    this.rules = new HostRules(options);
    this.#owner = owner;
    this.#options = { ...options, info: smallValue("listen: info", options.info) };
    this.#toolSets = [byName(options.tools ?? [])];
    this.rules.changed = () => {
      if (owner.serverHas("supervise") && owner.isRegistered(this)) owner.register(this).catch(() => {});
    };
  }

  /** With `watch`: the calls that are open in the conversation, oldest first. */
  get calls(): WatchedCall[] {
    return [...this.#calls.values()];
  }

  /** With `watch`: everyone who listens to the conversation, this listener too. */
  get peers(): Peer[] {
    return this.#peers;
  }

  /** Fires when the listener closes. */
  get signal(): AbortSignal {
    return this.#closed.signal;
  }

  /** Calls `handler` on each such event, until the function that this returns is called. */
  override on<Name extends keyof ListenerEvents>(
    name: Name,
    handler: (event: ListenerEvents[Name]) => unknown,
  ): () => void {
    const off = super.on(name, handler);
    if (name === "message" && this.#unread) queueMicrotask(() => this.#readUnread());
    return off;
  }

  /** @internal */
  progressed({ callId, name, args }: Forward, update: unknown): void {
    this.emit("progress", { callId, name, args, update });
  }

  /** The trust mode in force, if one is set. */
  get trust(): TrustMode | undefined {
    return this.rules.trust;
  }

  /** Changes the trust mode, also for calls that are waiting for a person, and drops the standing grants. */
  setTrust(trust: TrustMode | undefined): void {
    this.rules.setTrust(trust);
  }

  /** What the person has allowed here for the whole conversation, oldest first. */
  grants(): StandingGrant[] {
    return this.rules.grants();
  }

  /** Ends one of `grants()`, so that its calls are asked about again. Returns `false` if there is no such grant. */
  revokeGrant(id: string): boolean {
    return this.rules.revokeGrant(id);
  }

  /** Replaces the tools. Running calls go on. Resolves once the server advertises the new ones. */
  async setTools(tools: readonly Tool[]): Promise<void> {
    this.#checkOpen();
    const wanted = byName(tools);
    this.#toolSets.push(wanted);
    try {
      await this.#owner.register(this);
    } catch (error) {
      this.#toolSets = this.#toolSets.filter((set) => set !== wanted);
      throw error;
    }
    this.#toolSets.splice(0, this.#toolSets.indexOf(wanted));
  }

  /**
   * Sends the application's own message to the server, in order with tool results, except that on a slow link it
   * overtakes a large one. Awaiting it paces a fast sender.
   * @throws ToolferryError with the code `invalid_message`, `too_large`, `limit_reached`, `disconnected` or `closed`.
   */
  async send(data: unknown): Promise<void> {
    this.#checkOpen();
    const value = this.#sendable("message", data);
    // The message follows the `Listen` in order, so it need not wait for the answer. A refusal closes the listener.
    if (!this.#owner.isRegistered(this)) this.#owner.register(this).catch(() => {});
    const { conversationId, listenerId } = this;
    await this.#owner.send({ type: "Message", conversationId, listenerId, data: value });
  }

  /**
   * Stops the call with this `key` or, without one, every open call and background task of the conversation, in a
   * person's name. Resolves with the number of calls, once they have ended. It needs the permission `answer`.
   * @throws ToolferryError with the code `forbidden`, `disconnected` or `unsupported`.
   */
  async stop(key?: string): Promise<number> {
    if (key !== undefined) checkId("stop: key", key);
    return (await this.#owner.supervise(this, { type: "Stop", key })) as number;
  }

  /**
   * The conversation's finished calls, a page at a time from the newest. It needs the permission `watch`, and a server
   * with `watchHistory`. `limit` is 50 by default, and 100 at most.
   * @throws ToolferryError with the code `forbidden`, `unavailable` or `unsupported`.
   */
  async history(options: { before?: number; limit?: number } = {}): Promise<CallHistory> {
    checkOptions("history", options, { before: countFrom(1), limit: countUpTo(100) });
    return (await this.#owner.supervise(this, { type: "GetHistory", ...options })) as CallHistory;
  }

  /**
   * Every standing grant in the conversation: the server's, and each listener's own. It needs the permission `watch`.
   * @throws ToolferryError with the code `forbidden`, `unavailable` or `unsupported`.
   */
  async conversationGrants(): Promise<ConversationGrant[]> {
    return (await this.#owner.supervise(this, { type: "GetGrants" })) as ConversationGrant[];
  }

  /**
   * Ends one of `conversationGrants()`. Resolves once its holder has dropped it, or with `false` if there is no such
   * grant. It needs the permission `answer`.
   * @throws ToolferryError with the code `forbidden`, `unavailable` or `unsupported`.
   */
  async revokeConversationGrant(id: string): Promise<boolean> {
    checkId("revokeConversationGrant: id", id);
    return (await this.#owner.supervise(this, { type: "RevokeGrant", id })) as boolean;
  }

  /** Stops listening. Its running calls are aborted, and fail on the server at once. */
  async close(): Promise<void> {
    if (!this.signal.aborted) await this.#owner.unlisten(this);
  }

  /** @internal False while a device's listener is idle, and so not on the server. */
  get isPresent(): boolean {
    return this.#owner.isRegistered(this);
  }

  /** @internal */
  tool(name: string): Tool | undefined {
    return this.#toolSets.at(-1)?.get(name);
  }

  /** @internal */
  listenFrame(): ClientFrame<"Listen"> {
    const { conversationId, listenerId } = this;
    const { name, watch, info } = this.#options;
    const tools = this.#sendable("tools", this.#tools({ withheld: false }).map(specOf)) as unknown[];
    const approves = this.rules.approve && true;
    const acceptsRemoteApprovals = this.rules.acceptsRemote || undefined;
    const invited = this.device === undefined ? undefined : true;
    const grants = this.rules.reportedGrants();
    return {
      type: "Listen",
      conversationId,
      listenerId,
      tools,
      name,
      watch,
      approves,
      acceptsRemoteApprovals,
      info,
      invited,
      grants: grants.length > 0 ? grants : undefined,
    };
  }

  /** @internal */
  listening({ id = "", refused = [] }: ServerFrame<"Listening">): void {
    const reason = "The server is too old to apply its rules to this tool's paths. Upgrade it.";
    const withheld = this.#tools({ withheld: true }).map(({ name }) => ({ name, reason }));
    Object.assign(this, { id, refused: [...refused, ...withheld] });
  }

  /** @internal */
  received(frame: ServerFrame<"Message" | "CallUpdate" | "Presence">): void {
    if (frame.type === "Presence") {
      this.#peers = frame.listeners as Peer[];
      this.emit("peers", this.peers);
    } else if (frame.type === "CallUpdate") {
      const call = mergeCall(this.#calls.get(frame.call.key), frame.call);
      if (call.state === "finished") this.#calls.delete(call.key);
      else this.#calls.set(call.key, call);
      this.emit("call", call);
    } else if (!this.#unread) this.emit("message", frame.data);
    else if (this.#unread.push(frame.data) > MAX_UNREAD) {
      this.#unread.shift();
      this.#overflowed = true;
    }
  }

  /** @internal Reports lost frames. Watched calls may have finished unseen, and the server resends those still open. */
  missed(direction: "incoming" | "outgoing"): void {
    if (direction === "incoming") this.#calls.clear();
    this.emit("gap", { direction });
  }

  /** @internal */
  ended(error: ToolferryError | undefined): void {
    this.#closed.abort(error);
    this.#calls.clear();
    this.emit("close", { error });
  }

  /** A server that cannot read a patch or a move is not offered one, which would get round its rules on paths. */
  #tools({ withheld }: { withheld: boolean }): Tool[] {
    const isWithheld = (tool: Tool): boolean => tool.changesFiles !== undefined && !this.#owner.serverHas("patches");
    return [...(this.#toolSets.at(-1)?.values() ?? [])].filter((tool) => isWithheld(tool) === withheld);
  }

  #readUnread(): void {
    const unread = this.#unread ?? [];
    this.#unread = undefined;
    if (this.#overflowed) this.emit("gap", { direction: "incoming" });
    this.#overflowed = false;
    for (const data of unread) this.emit("message", data);
  }

  #sendable(what: string, data: unknown): unknown {
    try {
      return toValue(data, this.#owner.limits);
    } catch (error) {
      const code = error instanceof ValueError && error.tooLarge ? "too_large" : "invalid_message";
      throw new ToolferryError(code, `The ${what} cannot be sent: ${describeThrown(error)}.`);
    }
  }

  #checkOpen(): void {
    if (this.signal.aborted) throw new ToolferryError("closed", "The listener has closed.");
  }
}

function byName(tools: readonly Tool[]): Map<string, Tool> {
  if (!Array.isArray(tools)) throw new TypeError("tools must be a list.");
  const named = new Map<string, Tool>();
  for (const tool of tools) {
    if (typeof tool?.run !== "function" || !tool.inputSchema) throw new TypeError("Make each tool with defineTool.");
    const other = named.get(tool.name);
    if (other && givesWay(tool, other)) continue;
    if (other && !givesWay(other, tool)) throw new TypeError(`Two tools are named "${tool.name}".`);
    named.set(tool.name, tool);
  }
  return named;
}
