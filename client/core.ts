import type { Emitter } from "../base/emitter.js";
import { isId } from "../base/options.js";
import { failedResult } from "../base/result.js";
import { toValue } from "../base/values.js";
import { describeThrown, ToolferryError } from "../protocol/errors.js";
import type { ClientFrame, Feature, ServerFrame } from "../protocol/frames.js";
import { defaultLimits, type WireLimits } from "../protocol/limits.js";
import type { Backoff } from "./backoff.js";
import type { ClientEvents, ClientState } from "./client.js";
import type { Connection } from "./connection.js";
import { Device, type DeviceOwner, type StandByOptions } from "./device.js";
import type { DialOptions } from "./dial.js";
import { isHeld, stopHeld } from "./holds.js";
import type { Keeper } from "./keeper.js";
import { Listener, type ListenerOwner, type ListenOptions, type Supervising } from "./listener.js";
import type { Forward, OpenCall } from "./open-call.js";
import { Reconnector, type ReconnectorOwner } from "./reconnector.js";
import { type Request, Requests, type Response } from "./requests.js";
import type { Session } from "./session.js";
import type { DiskState } from "./state.js";
import { TokenRefresher } from "./token-refresher.js";

/**
 * The inside of a `Client`: keeps its listeners registered across reconnections, and routes each frame to its listener.
 */
export class Core implements ReconnectorOwner, ListenerOwner, DeviceOwner {
  state: ClientState = "reconnecting";
  limits: WireLimits = defaultLimits;
  readonly reconnector: Reconnector;
  readonly refresher: TokenRefresher;
  readonly keeper: Keeper | undefined;
  /** The listeners that the server knows of, or is being told of. A device's idle listeners are not among them. */
  readonly #listeners = new Map<number, Listener>();
  readonly #devices = new Map<string, Device>();
  #serverFeatures: readonly string[] = [];
  readonly #requests = new Requests();
  #listenersMade = 0;
  #closing: Promise<void> | undefined;

  constructor(
    options: DialOptions,
    backoff: Backoff | undefined,
    readonly maxOpenCalls: number,
    private readonly events: Emitter<ClientEvents>,
    state: DiskState | undefined,
  ) {
    this.reconnector = new Reconnector(options, backoff, this);
    const report = (error: ToolferryError): void => events.emit("error", error);
    this.refresher = new TokenRefresher(options, (frame) => this.request(frame), report);
    this.keeper = state?.attach({ url: options.url, maxOpenCalls, report });
  }

  async listen(conversationId: string, options: ListenOptions): Promise<Listener> {
    const listener = this.makeListener(conversationId, options);
    await this.register(listener);
    return listener;
  }

  makeListener(conversationId: string, options: ListenOptions, device?: Device, context?: unknown): Listener {
    const listener = new Listener(conversationId, -1, options, this, device?.name);
    this.keeper?.made(listener, options, context);
    return listener;
  }

  serverHas(feature: Feature): boolean {
    return this.#serverFeatures.includes(feature);
  }

  isRegistered(listener: Listener): boolean {
    return this.#listeners.has(listener.listenerId);
  }

  async register(listener: Listener): Promise<unknown> {
    if (listener.signal.aborted) throw closed("listener");
    if (this.isRegistered(listener)) return this.request(listener.listenFrame());
    // A new number each time, so that late frames about an earlier registration do not concern this one.
    listener.listenerId = this.keeper?.registering(listener) ?? this.#listenersMade++;
    this.#listeners.set(listener.listenerId, listener);
    try {
      return await this.request(listener.listenFrame());
    } catch (error) {
      this.#remove(listener, error as ToolferryError);
      throw error;
    }
  }

  async supervise(listener: Listener, ask: Supervising): Promise<unknown> {
    if (listener.signal.aborted) throw closed("listener");
    if (!this.#serverFeatures.includes("supervise"))
      throw tooOld(ask.type === "Stop" ? "stop" : ask.type === "GetHistory" ? "history" : "grants");
    if (ask.type === "Stop" && !this.reconnector.connection) throw stopLost("was not sent");
    if (!this.isRegistered(listener)) this.#listenAgain(listener);
    const done = await this.request({
      ...ask,
      conversationId: listener.conversationId,
      listenerId: listener.listenerId,
    });
    return done?.type === "Done" ? done.value : undefined;
  }

  async standBy(options: StandByOptions): Promise<Device> {
    const device = new Device(options, this);
    if (this.#devices.has(device.name)) throw new TypeError(`This client already stands by as "${device.name}".`);
    this.#devices.set(device.name, device);
    await this.#announce(device);
    this.keeper?.standingBy(device);
    device.announced();
    return device;
  }

  async standDown(device: Device): Promise<void> {
    this.notify({ type: "StandDown", name: device.name });
    await Promise.all([this.#removeDevice(device, undefined), this.reconnector.connection?.caughtUp()]);
  }

  notify(frame: ClientFrame<"Decline" | "StandDown">): void {
    if (frame.type === "Decline") this.keeper?.declined(frame);
    this.reconnector.connection?.outbox.send(frame);
  }

  report(error: ToolferryError): void {
    this.events.emit("error", error);
  }

  request(frame: Request): Promise<Response | undefined> {
    if (this.state === "closed") return Promise.reject(closed("client"));
    const response = this.#requests.add(frame);
    this.reconnector.connection?.outbox.send(frame);
    return response;
  }

  send(frame: ClientFrame<"Message">): Promise<void> | undefined {
    if (!this.reconnector.session)
      throw new ToolferryError("disconnected", "The message was not sent: there is no connection.");
    return this.reconnector.session.send(frame);
  }

  async unlisten(listener: Listener): Promise<void> {
    // `Unlisten` is sent before the calls are aborted, so that the server sees a listener leave and not tools fail.
    const heard = this.#sendUnlisten(listener);
    this.#remove(listener, undefined);
    await heard;
  }

  /** The listener that a frame is addressed to. */
  host({ listenerId, conversationId }: Pick<Forward, "listenerId" | "conversationId">): Listener | undefined {
    const listener =
      listenerId === undefined
        ? [...this.#listeners.values()].find((each) => each.conversationId === conversationId)
        : this.#listeners.get(listenerId);
    return listener?.conversationId === conversationId ? listener : undefined;
  }

  frame(frame: ServerFrame): void {
    const { session } = this.reconnector;
    if (!session || this.keeper?.intercepts(frame)) return;
    switch (frame.type) {
      case "ToolCallForward":
      case "ToolCallProceed":
        return session.forwarded(frame);
      case "ToolCallCancel":
        return session.cancelled(frame);
      case "Ack":
        return session.acknowledged(frame);
      case "Message":
      case "CallUpdate":
      case "StopTasks":
      case "Gap":
        return session.deliverInOrder(() => this.#deliverNumbered(session, frame));
      case "Presence":
        return this.host(frame)?.received(frame);
      case "Listening": {
        const listener = this.host(frame);
        listener?.listening(frame);
        const isOwn = (f: Request): boolean => f.type === "Listen" && f.listenerId === listener?.listenerId;
        return this.#requests.take(frame.requestId ?? this.#requests.frames.find(isOwn)?.requestId)?.resolve(frame);
      }
      case "Done":
        return this.#requests.take(frame.requestId)?.resolve(frame);
      case "Invite": {
        const device = this.#devices.get(frame.device);
        // A `StandDown` was lost with its socket.
        return device ? void device.invited(frame) : this.notify({ type: "StandDown", name: frame.device });
      }
      case "DropGrant":
        return this.host(frame)?.rules.revokeReported(frame.id);
      case "Idle":
        return this.#leaveIfIdle(session, this.host(frame));
      case "DeviceClosed": {
        const device = this.#devices.get(frame.name);
        return device && void this.#removeDevice(device, new ToolferryError(frame.code, frame.message));
      }
      case "Refreshed":
        this.refresher.schedule(frame.expiresInMs);
        return this.#requests.take(frame.requestId)?.resolve(frame);
      case "ListenerClosed": {
        const listener = frame.device
          ? this.#devices.get(frame.device)?.idleIn(frame.conversationId)
          : this.host(frame);
        return listener && this.#remove(listener, new ToolferryError(frame.code, frame.message));
      }
      case "Error":
        return this.#refused(frame);
    }
  }

  invalid(frame: Record<string, unknown>, problem: string): void {
    const { type, conversationId, callId, ticket } = frame;
    const listenerId = typeof frame.listenerId === "number" && frame.listenerId >= 0 ? frame.listenerId : undefined;
    if (type === "ToolCallForward" && isId(conversationId) && isId(ticket)) {
      const forward = {
        type,
        conversationId,
        listenerId,
        ticket,
        callId: isId(callId) ? callId : ticket,
        name: "",
      } as const;
      this.reconnector.session?.refuse(forward, failedResult("invalid_arguments", problem));
    }
    this.events.emit("error", new ToolferryError("invalid_frame", `The server sent an ${problem}.`));
  }

  connected(session: Session, connection: Connection, welcome: ServerFrame<"Welcome">, resumed: boolean): void {
    this.limits = connection.limits;
    this.#serverFeatures = welcome.features ?? [];
    // A device's listeners rejoin when their conversations are next used, so a reconnection costs the same for any number.
    // One with a task rejoins at once, so that a person can stop the task.
    const mayRest = ({ device, id, signal }: Listener) => device && id !== "" && !isHeld(signal);
    if (!resumed) for (const listener of this.#listeners.values()) if (mayRest(listener)) this.#rest(listener);
    const listeners = [...this.#listeners.values()];
    const awaited = this.keeper?.awaited ?? [];
    const unanswered = this.#requests.frames;
    if (resumed) {
      const addresses = listeners.map(({ conversationId, listenerId }) => ({ conversationId, listenerId }));
      const { messages } = welcome.resume ?? {};
      // A server that reports no message count may have received what went into the old socket. Those messages are
      // dropped, so that none arrives twice.
      const inDoubt = messages === undefined && session.dropSentMessages();
      session.reconcile(connection, messages ?? 0, [...addresses, ...awaited], unanswered);
      if (inDoubt) for (const listener of listeners) listener.missed("outgoing");
    } else {
      for (const listener of listeners) if (listener.id !== "") this.#listenAgain(listener);
      for (const frame of unanswered) connection.outbox.send(frame);
    }
    const standingBy = [...this.#devices.values()].map((device) => this.#announce(device).catch(() => {}));
    this.refresher.schedule(welcome.expiresInMs);
    this.state = "connected";
    const announce = (): void => {
      if (this.reconnector.connection === connection) this.events.emit("state", { state: "connected", resumed });
    };
    // The `connected` event promises that calls can reach the listeners, so it waits until the server has read
    // `Listen` and answered `StandBy`.
    if (listeners.length + awaited.length + standingBy.length > 0)
      void Promise.all([connection.caughtUp(), ...standingBy]).then(announce);
    else announce();
  }

  reconnecting(error: ToolferryError, retryInMs: number): void {
    this.refresher.stop();
    // Sent again later, a `Stop` could end calls that the person has never seen.
    this.#requests.rejectAll(stopLost("may not have arrived"), ({ type }) => type === "Stop");
    this.state = "reconnecting";
    this.events.emit("state", { state: "reconnecting", error, retryInMs });
  }

  sessionDropped(messagesInDoubt: boolean): void {
    for (const listener of this.#listeners.values()) {
      listener.missed("incoming");
      if (messagesInDoubt) listener.missed("outgoing");
    }
  }

  gaveUp(error: ToolferryError): void {
    void this.close(error);
  }

  stats(): { listeners: number; openCalls: number; unacknowledgedMessages: number } {
    const { ledger, log } = this.reconnector.session ?? {};
    return { listeners: this.#listeners.size, openCalls: ledger?.size ?? 0, unacknowledgedMessages: log?.size ?? 0 };
  }

  close(error: ToolferryError | undefined): Promise<void> {
    if (this.state === "closed") return this.#closing ?? Promise.resolve();
    this.state = "closed";
    this.refresher.close(error ?? closed("client"));
    this.#closing = this.reconnector.stop();
    this.#requests.rejectAll(error ?? closed("client"));
    for (const device of this.#devices.values()) void this.#removeDevice(device, error);
    for (const listener of this.#listeners.values()) this.#remove(listener, error);
    this.events.emit("state", { state: "closed", error });
    return this.#closing;
  }

  #listenAgain(listener: Listener): void {
    this.register(listener).catch((error) => this.#remove(listener, error));
  }

  /** Tells the server that a device stands by. A refusal closes the device. */
  async #announce(device: Device): Promise<void> {
    try {
      if (this.serverHas("devices")) await this.request(device.standByFrame());
      else throw tooOld("standBy");
    } catch (error) {
      void this.#removeDevice(device, error as ToolferryError);
      throw error;
    }
  }

  async #removeDevice(device: Device, error: ToolferryError | undefined): Promise<void> {
    if (this.#devices.get(device.name) !== device) return;
    this.#devices.delete(device.name);
    this.#requests.rejectAll(error ?? closed("device"), (f) => f.type === "StandBy" && f.name === device.name);
    const leaving = device.listeners.map((listener) => {
      const heard = this.#sendUnlisten(listener);
      this.#remove(listener, error);
      return heard;
    });
    device.ended(error);
    await Promise.all(leaving);
  }

  /** Answers `Idle`: with `Unlisten`, or with `Listen` if the listener has a call or a task open. */
  #leaveIfIdle(session: Session, listener: Listener | undefined): void {
    if (!listener?.device) return;
    const isOwn = ({ forward }: OpenCall): boolean => forward.listenerId === listener.listenerId;
    if (isHeld(listener.signal) || [...session.ledger.values()].some(isOwn)) return this.#listenAgain(listener);
    void this.#sendUnlisten(listener);
    this.#rest(listener);
  }

  /** Forgets a device's listener's registration. The listener stays open, and its device registers it again. */
  #rest({ listenerId }: Listener): void {
    this.#unregister(listenerId);
    for (const frame of this.#requests.frames) {
      // The tools that it asks for are sent with the next registration.
      if (frame.type === "Listen" && frame.listenerId === listenerId)
        this.#requests.take(frame.requestId)?.resolve(undefined);
    }
  }

  #unregister(listenerId: number): void {
    if (this.#listeners.delete(listenerId)) this.keeper?.unregistered(listenerId);
  }

  #sendUnlisten(listener: Listener): Promise<void> | undefined {
    const { conversationId, listenerId } = listener;
    if (!this.isRegistered(listener)) return undefined;
    return this.reconnector.session?.unlisten({ type: "Unlisten", conversationId, listenerId });
  }

  /** Delivers a frame that has a sequence number: skips a duplicate, and reports a gap in the numbers. */
  #deliverNumbered(session: Session, frame: ServerFrame<"Message" | "CallUpdate" | "StopTasks" | "Gap">): void {
    let missed = 0;
    if (frame.seq !== undefined) {
      missed = session.log.arrive(frame.seq);
      session.acks.messages(session.log.received ?? 0);
      if (missed < 0) return;
    }
    if (missed > 0 || frame.type === "Gap")
      for (const listener of this.#listeners.values()) listener.missed("incoming");
    if (frame.type === "Gap") return;
    if (frame.type === "StopTasks") return stopHeld(this.host(frame)?.signal);
    try {
      // A codec leaves a marker where it could not read a value, which must not reach the application as data.
      if (frame.type === "Message") frame.data = toValue(frame.data, this.limits);
    } catch (error) {
      return this.invalid(frame, `invalid Message: ${describeThrown(error)}`);
    }
    if (!this.keeper?.withholds(frame)) this.host(frame)?.received(frame);
  }

  #refused({ code, message, requestId, ticket }: ServerFrame<"Error">): void {
    const error = new ToolferryError(code, message);
    const request = this.#requests.take(requestId);
    if (request) return request.reject(error);
    // The server refuses a reply whose listener has just closed. That is expected, and is not reported.
    if (code !== "not_listening" || !ticket) this.events.emit("error", error);
  }

  #remove(listener: Listener, error: ToolferryError | undefined): void {
    const { listenerId } = listener;
    if (listener.signal.aborted) return;
    this.#unregister(listenerId);
    this.#requests.rejectAll(error ?? closed("listener"), (f) => f.type === "Listen" && f.listenerId === listenerId);
    this.reconnector.session?.abortListener(listenerId, "its listener closed");
    listener.ended(error);
  }
}

const closed = (what: string): ToolferryError => new ToolferryError("closed", `The ${what} has closed.`);

const tooOld = (method: string): ToolferryError =>
  new ToolferryError("unsupported", `The server is too old for ${method}. Upgrade its toolferry.`);
const stopLost = (fate: string): ToolferryError =>
  new ToolferryError("disconnected", `The order to stop ${fate}: there is no connection.`);
