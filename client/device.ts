import { Emitter } from "../base/emitter.js";
import { checkId, checkKeys } from "../base/options.js";
import { canonical, smallValue } from "../base/values.js";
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
  /** The device has accepted an invitation. The listener lasts while the device leaves and rejoins for being idle. */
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
  readonly #info: unknown;
  readonly #join: StandByOptions["join"];
  readonly #owner: DeviceOwner;
  /** By conversation, least recently used first. `context` is the invitation's, as canonical JSON. */
  readonly #joined = new Map<string, { listener: Listener; context: string }>();
  readonly #joining = new Set<string>();
  #closed = false;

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

  /** Stops standing by, and closes the device's listeners. Its invitations stand, for when it stands by again. */
  async close(): Promise<void> {
    if (!this.#closed) await this.#owner.standDown(this);
  }

  /** @internal */
  standByFrame(): ClientFrame<"StandBy"> {
    return { type: "StandBy", name: this.name, info: this.#info };
  }

  /** @internal Answers an `Invite` with a `Listen` or a `Decline`. */
  async invited({ conversationId, context }: ServerFrame<"Invite">): Promise<void> {
    if (this.#joining.has(conversationId)) return;
    this.#joining.add(conversationId);
    let listener: Listener | undefined;
    try {
      listener = await this.#listenerFor({ conversationId, context });
    } catch (error) {
      const message = `The device could not join "${conversationId}": ${describeThrown(error)}`;
      this.#owner.report(new ToolferryError("join_failed", message));
    }
    this.#joining.delete(conversationId);
    const decline = (): void => this.#owner.notify({ type: "Decline", conversationId, device: this.name });
    if (listener) await this.#owner.register(listener).catch(decline);
    else decline();
  }

  /** @internal */
  ended(error: ToolferryError | undefined): void {
    this.#closed = true;
    this.emit("close", { error });
  }

  /** The conversation's listener from before, with its grants and what it has read, or else a new one. */
  async #listenerFor(invitation: Invitation): Promise<Listener | undefined> {
    const { conversationId } = invitation;
    const context = canonical(invitation.context);
    const known = this.#joined.get(conversationId);
    if (known && (known.context === context || this.#owner.isRegistered(known.listener))) {
      this.#joined.delete(conversationId);
      this.#joined.set(conversationId, known);
      return known.listener;
    }
    await known?.listener.close();
    const options = await this.#join(invitation);
    if (!options || this.#closed) return undefined;
    if ((options.name ?? this.name) !== this.name) throw new TypeError("A device's listeners have the device's name.");
    const named = { ...options, name: this.name, info: options.info ?? this.#info };
    const listener = this.#owner.makeListener(conversationId, named, this, invitation.context);
    this.#makeRoom();
    this.#joined.set(conversationId, { listener, context });
    listener.on("close", () => this.#joined.delete(conversationId));
    this.emit("listener", listener);
    return listener;
  }

  #makeRoom(): void {
    if (this.#joined.size < MAX_LISTENERS) return;
    void this.listeners.find((each) => !this.#owner.isRegistered(each) && !isHeld(each.signal))?.close();
  }
}
