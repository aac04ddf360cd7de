import { Emitter } from "../base/emitter.js";
import { checkId, checkKeys } from "../base/options.js";
import { canonical, smallValue } from "../base/values.js";
import { deferred } from "../base/within.js";
import { describeThrown, ToolferryError } from "../protocol/errors.js";
import type { ClientFrame, ServerFrame } from "../protocol/frames.js";
import { isHeld } from "./holds.js";
import type { Listener, ListenOptions } from "./listener.js";

/** The server's request that a device join a conversation. */
export interface Invitation {
  conversationId: string;
  /** What the application gave to `invite`. It comes from the server, so check it before you use it as a path. */
  context: unknown;
}

/** What `client.standBy` takes. */
export interface StandByOptions {
  /** A stable name, such as the machine's. The device's listeners have it too. */
  name: string;
  /** Any small JSON value, for `server.devices`. Its listeners have it too, unless `join` gives them their own. */
  info?: unknown;
  /** Gives the options to listen with, or nothing to decline. If it throws, the invitation is declined. */
  join(invitation: Invitation): ListenOptions | undefined | Promise<ListenOptions | undefined>;
}

/** The events that a device emits. */
export interface DeviceEvents {
  /** The device has joined a conversation. The listener lasts while the device leaves and rejoins for being idle. */
  listener: Listener;
  /** The device has stopped standing by. `error` gives the cause, unless the application closed it. */
  close: { error: ToolferryError | undefined };
}

/** What a device needs of its client. */
export interface DeviceOwner {
  /** Makes a listener that the server does not know of yet. */
  makeListener(conversationId: string, options: ListenOptions, device: Device, context: unknown): Listener;
  /** Registers a listener with the server, or confirms it if it is registered. */
  register(listener: Listener): Promise<unknown>;
  isRegistered(listener: Listener): boolean;
  notify(frame: ClientFrame<"Decline" | "StandDown">): void;
  standDown(device: Device): Promise<void>;
  report(error: ToolferryError): void;
}

const EVENTS = { listener: true, close: true } as const;
/** Beyond this many conversations, the device closes the idle listener that was used longest ago. */
const MAX_LISTENERS = 2000;

/** This client, standing by to join the conversations to which its subject is invited. Make one with `client.standBy`. */
export class Device extends Emitter<DeviceEvents> {
  readonly name: string;
  /** @internal An MCP host adds its tools to each new listener here. */
  aroundListen = (options: ListenOptions, listen: (options: ListenOptions) => Promise<Listener>) => listen(options);
  readonly #info: unknown;
  readonly #join: StandByOptions["join"];
  readonly #owner: DeviceOwner;
  /** By conversation, least recently used first. `context` is the invitation's, as canonical JSON. */
  readonly #joined = new Map<string, { listener: Listener; context: string }>();
  /** The conversations that are being joined, each with an `Invite` that has come meanwhile. */
  readonly #joining = new Map<string, ServerFrame<"Invite"> | undefined>();
  readonly #closed = new AbortController();
  readonly #handedOver = deferred();

  /** @internal */
  constructor(options: StandByOptions, owner: DeviceOwner) {
    super(EVENTS);
    checkKeys("standBy", options, ["name", "info", "join"]);
    checkId("standBy: name", options.name);
    if (typeof options.join !== "function") throw new TypeError("standBy: join must be a function.");
    this.name = options.name;
    this.#info = smallValue("standBy: info", options.info);
    this.#join = options.join;
    this.#owner = owner;
  }

  /** The listeners of the conversations that it has joined, idle ones included. */
  get listeners(): Listener[] {
    return [...this.#joined.values()].map(({ listener }) => listener);
  }

  /** Fires when the device stops standing by. */
  get signal(): AbortSignal {
    return this.#closed.signal;
  }

  /** Stops standing by, and closes the device's listeners. Its invitations stand, for when it stands by again. */
  async close(): Promise<void> {
    if (!this.signal.aborted) await this.#owner.standDown(this);
  }

  /** @internal */
  standByFrame(): ClientFrame<"StandBy"> {
    return { type: "StandBy", name: this.name, info: this.#info };
  }

  /** @internal The conversation's listener, if it has left the server for being idle. */
  idleIn(conversationId: string): Listener | undefined {
    const listener = this.#joined.get(conversationId)?.listener;
    return listener?.isPresent ? undefined : listener;
  }

  /** @internal `standBy` is about to resolve. Its caller gets a turn to add handlers before the first join. */
  announced(): void {
    setTimeout(this.#handedOver.resolve);
  }

  /** @internal Answers an `Invite` with a `Listen` or a `Decline`. */
  async invited(invite: ServerFrame<"Invite">): Promise<void> {
    const { conversationId, context } = invite;
    if (this.#joining.has(conversationId)) return void this.#joining.set(conversationId, invite);
    this.#joining.set(conversationId, undefined);
    const joined = await this.#accept({ conversationId, context }).catch((error) => {
      const message = `The device could not join "${conversationId}": ${describeThrown(error)}`;
      if (!this.signal.aborted) this.#owner.report(new ToolferryError("join_failed", message, { cause: error }));
    });
    const later = this.#joining.get(conversationId);
    this.#joining.delete(conversationId);
    // The server may have asked again after it took or refused this listener.
    if (later && joined !== false) return this.invited(later);
    if (!joined) this.#owner.notify({ type: "Decline", conversationId, device: this.name });
  }

  /** @internal */
  ended(error: ToolferryError | undefined): void {
    this.#closed.abort(error ?? new ToolferryError("closed", "The device has closed."));
    this.#handedOver.resolve();
    this.emit("close", { error });
  }

  /** Registers the conversation's listener from before, with its grants and what it has read, or else a new one. */
  async #accept(invitation: Invitation): Promise<boolean> {
    await this.#handedOver.promise;
    if (this.signal.aborted) return false;
    const { conversationId } = invitation;
    const known = this.#joined.get(conversationId);
    if (known && (known.context === canonical(invitation.context) || this.#owner.isRegistered(known.listener))) {
      this.#joined.delete(conversationId);
      this.#joined.set(conversationId, known);
      await this.#owner.register(known.listener);
      return true;
    }
    await known?.listener.close();
    const options = await this.#join(invitation);
    if (!options || this.signal.aborted) return false;
    if ((options.name ?? this.name) !== this.name) throw new TypeError("A device's listeners have the device's name.");
    const named = { ...options, name: this.name, info: options.info ?? this.#info };
    this.emit("listener", await this.aroundListen(named, (wanted) => this.#listen(invitation, wanted)));
    return true;
  }

  async #listen({ conversationId, context }: Invitation, options: ListenOptions): Promise<Listener> {
    const listener = this.#owner.makeListener(conversationId, options, this, context);
    this.#makeRoom();
    this.#joined.set(conversationId, { listener, context: canonical(context) });
    listener.on("close", () => this.#joined.delete(conversationId));
    await this.#owner.register(listener);
    return listener;
  }

  #makeRoom(): void {
    if (this.#joined.size < MAX_LISTENERS) return;
    void this.listeners.find((each) => !this.#owner.isRegistered(each) && !isHeld(each.signal))?.close();
  }
}
