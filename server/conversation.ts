import { nanoid } from "nanoid";
import { describeThrown, ToolferryError } from "../protocol/errors.js";
import { checkDuration, checkId, checkKeys } from "../protocol/options.js";
import type { Failure, Outcome } from "../protocol/outcome.js";
import type { ToolSpec } from "../protocol/tool.js";
import { toValue, ValueError } from "../protocol/values.js";
import { ChildScope, type ToolFilter } from "./child-scope.js";
import type { EventBus, ServerEvents } from "./events.js";
import type { CallOrigin, DispatchOptions, ToolCall } from "./hook/call.js";
import type { Hub } from "./hook/hub.js";
import type { Listener, ListenerInfo } from "./hook/listener.js";
import { CANCELLED } from "./hook/pending.js";
import { onAbort } from "./hook/signals.js";
import { offeredSpecs } from "./pipeline/offer.js";

/** What a conversation needs of its server. */
export interface ServerParts {
  hub: Hub;
  events: EventBus;
  closed: AbortSignal;
}

/** What `waitForListener` waits for. */
export interface WaitOptions {
  /** 300 s by default. */
  timeoutMs?: number;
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
}

const NO_OPTIONS: DispatchOptions = Object.freeze({});

/** A handle on one conversation. It is cheap, and any number of them may stand for the same one. */
export class Conversation {
  readonly #parts: ServerParts;
  readonly #scope: ChildScope | undefined;
  readonly #origin: CallOrigin | undefined;

  /** @internal */
  constructor(
    /** The conversation's id, which a sub-agent shares with its parent. */
    readonly id: string,
    parts: ServerParts,
    scope?: ChildScope,
  ) {
    this.#parts = parts;
    this.#scope = scope;
    this.#origin = scope && { scope };
  }

  /** For a sub-agent, its id below the conversation, such as `research/fetch`. */
  get childId(): string | undefined {
    return this.#scope?.childId;
  }

  /** The tools to advertise to the model, sorted by name. Exactly these can be dispatched. */
  async tools(): Promise<ToolSpec[]> {
    return offeredSpecs(this.#parts.hub, this.id, this.#scope);
  }

  /** Who is listening, in the order by which executors are chosen. */
  async listeners(): Promise<ListenerInfo[]> {
    return this.#listeners().map((listener) => listener.info);
  }

  /**
   * Resolves once a connected listener is there. One that only watches does not count.
   * @throws ToolferryError with the code `timeout` or `closed`, or the signal's reason.
   */
  async waitForListener(options: WaitOptions = {}): Promise<ListenerInfo> {
    checkId("A conversation id", this.id);
    checkKeys("waitForListener", options, ["timeoutMs", "signal", "tool", "name"]);
    const { timeoutMs = 300_000, signal, tool, name } = options;
    checkDuration("timeoutMs", timeoutMs, 0);
    const fits = (listener: Listener): boolean =>
      (name === undefined ? !listener.watch || listener.tools.size > 0 : listener.name === name) &&
      (tool === undefined || listener.tools.has(tool));
    const { closed, events } = this.#parts;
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
    return this.#parts.hub.pending.dispatch(this.id, call, options, this.#origin);
  }

  /**
   * Starts a call now, for a later `dispatch` with the same id, name, arguments and `turnId` to collect.
   * Resolves at once: with nothing, or with the failure of a call that could not be taken.
   */
  async forward(call: ToolCall, options: DispatchOptions = NO_OPTIONS): Promise<Failure | undefined> {
    return this.#parts.hub.pending.forward(this.id, call, options, this.#origin);
  }

  /**
   * Sends the application's own message to every listener, in order with the tool calls. It waits while all of them
   * are behind, so that awaiting it paces a fast sender, and resolves with their number.
   * @throws ToolferryError with the code `invalid_message`, `too_large` or `limit_reached`.
   */
  async send(data: unknown): Promise<number> {
    checkId("A conversation id", this.id);
    const listeners = this.#listeners();
    let value: unknown;
    try {
      value = toValue(data, this.#parts.hub.limits);
    } catch (error) {
      const code = error instanceof ValueError && error.tooLarge ? "too_large" : "invalid_message";
      throw new ToolferryError(code, `The message cannot be sent: ${describeThrown(error)}.`);
    }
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
    return this.#parts.events.on(this.id, name, handler);
  }

  /** A sub-agent: the same listeners, call ids of its own, and no more than its parent may do. */
  child(options: ChildOptions = {}): Conversation {
    checkKeys("child", options, ["id", "tools"]);
    const { id = nanoid(10), tools } = options;
    checkId("child: id", id);
    return new Conversation(this.id, this.#parts, new ChildScope(id, this.#scope, tools));
  }

  /** Cancels every open call, those of sub-agents too, and resolves when each has its outcome. Later calls run. */
  cancel(): Promise<void> {
    return this.#parts.hub.interrupt(this.id, this.childId, CANCELLED);
  }

  /**
   * Moves writes to another listener, given by id or name. With none, the next call chooses afresh.
   * @throws ToolferryError with the code `no_listener`.
   */
  async reroute(listener?: string): Promise<void> {
    const { router } = this.#parts.hub;
    if (listener === undefined) return router.forget(this.id);
    const found = this.#listeners().find((each) => each.is(listener));
    if (!found) throw new ToolferryError("no_listener", `No listener "${listener}" is in this conversation.`);
    if (found.name === undefined) throw new TypeError("reroute: only a listener with a name can hold writes.");
    router.settle(found, true);
  }

  #listeners(): readonly Listener[] {
    return this.#parts.hub.roster.find(this.id).listeners;
  }
}
