import { nanoid } from "nanoid";
import { errorFields } from "../../base/log.js";
import { isId } from "../../base/options.js";
import { sizeOf } from "../../base/values.js";
import type { Queued } from "../../base/wire/frame-queue.js";
import { PieceReceiver } from "../../base/wire/piece-receiver.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { Feature, Frame, ServerFrame } from "../../protocol/frames.js";
import { MAX_TIMER_MS, overLimit } from "../../protocol/limits.js";
import type { Hook } from "../hook/hook.js";
import type { Listener } from "../hook/listener.js";
import { type Address, listenerKey, type Peer, type PeerFrame, type Permission, Tickets } from "../hook/peer.js";
import type { LeaveReason } from "../hook/registry.js";
import type { Access } from "./access.js";
import type { Connection } from "./connection.js";
import type { ListenQueue } from "./listen-queue.js";
import { Resumption } from "./resumption.js";

/** The table that a session belongs to, with the hook's parts that it uses. */
export interface SessionOwner {
  readonly hook: Pick<Hook, "limits" | "log" | "registry" | "watchers">;
  readonly resumeWindowMs: number;
  /** The client has lost its socket, resumed, changed its permissions or ended. */
  changed(session: Session): void;
  setAway(session: Session, away: boolean): void;
  remove(session: Session): void;
}

/** One client, across however many sockets it takes. */
export class Session implements Peer {
  /** Changes with each resume, so that other servers know to repeat what they have sent. */
  epoch = "";
  readonly tickets = new Tickets();
  readonly usesTickets: boolean;
  readonly handlesApprovals: boolean;
  readonly listeners = new Map<string | number, Listener>();
  /** Only with a resume window, for a client that asked for it. */
  readonly resumption: Resumption | undefined;
  connection: Connection | undefined;
  /** True while frames can flow: from the welcome or, on a resume, from the reconciliation. */
  connected = true;
  ended = false;
  /** Only while a `Listen` waits for a durable store. */
  listenQueue: ListenQueue | undefined;
  #expiry: NodeJS.Timeout | undefined;
  #pieces: PieceReceiver | undefined;

  constructor(
    private readonly owner: SessionOwner,
    public access: Access,
    readonly features: readonly Feature[],
    readonly id = nanoid(),
  ) {
    const resumes = features.includes("resume");
    this.handlesApprovals = features.includes("approvals");
    this.usesTickets = resumes || this.handlesApprovals || features.includes("tickets");
    const windowMs = access.resumeWindowMs ?? owner.resumeWindowMs;
    if (!resumes || windowMs <= 0) return;
    this.resumption = new Resumption(windowMs, owner.hook.limits, (ack) => this.connection?.sendAhead(ack));
  }

  get subject(): string {
    return this.access.subject;
  }

  get can(): readonly Permission[] {
    return this.access.can;
  }

  get expiresInMs(): number | undefined {
    return this.access.expiresAt === undefined ? undefined : Math.max(0, this.access.expiresAt - Date.now());
  }

  /** The large frames that are arriving. Made on first use, so that an idle client does not pay for it. */
  get pieces(): PieceReceiver {
    this.#pieces ??= new PieceReceiver();
    return this.#pieces;
  }

  get hasUploads(): boolean {
    return Boolean(this.#pieces?.assemblies.size);
  }

  /** After a resume the client sends these frames again from their start. */
  dropUploads(): void {
    this.#pieces = undefined;
  }

  find(address: Address): Listener | undefined {
    const listener = this.listeners.get(listenerKey(address));
    return listener?.conversationId === address.conversationId ? listener : undefined;
  }

  send(frame: PeerFrame, again?: boolean): Queued | undefined {
    // A client that keeps no ledger would run a repeated forward twice.
    if (again && !this.features.includes("resume")) return undefined;
    const connection = this.connected ? this.connection : undefined;
    if (frame.type === "ToolCallCancel") {
      // A cancellation must not overtake a forward that is being repeated.
      const repeated = connection?.outbox.unsent(frame.ticket);
      if (repeated) connection?.outbox.withdraw(repeated);
      return void connection?.outbox.sendAhead(frame);
    }
    if (frame.type === "CallUpdate" && frame.call.progress !== undefined) {
      if (connection?.outbox.blocked) return undefined;
    } else if (frame.type === "Message" || frame.type === "CallUpdate" || frame.type === "StopTasks") {
      this.resumption?.keep(frame);
    }
    const queued = connection?.send(frame);
    if (again && queued && frame.type === "ToolCallForward") connection?.outbox.track(frame.ticket, queued);
    return queued;
  }

  /** Sends a frame that answers one of the client's own. */
  respond(frame: ServerFrame): void {
    this.connection?.send(frame);
  }

  /** Answers a frame with an `Error`, and keeps the connection. */
  refuse(frame: Record<string, unknown>, code: string, message: string): void {
    const { requestId, conversationId, ticket } = frame;
    const error: ServerFrame<"Error"> = { type: "Error", code, message };
    if (typeof requestId === "number" && Number.isFinite(requestId) && requestId >= 0) error.requestId = requestId;
    if (isId(conversationId)) error.conversationId = conversationId;
    if (isId(ticket)) error.ticket = ticket;
    const fields = { clientId: this.id, conversationId: error.conversationId, frame: frame.type, code };
    this.owner.hook.log.warn(fields, "frame refused");
    this.respond(error);
  }

  /** Handling a frame has thrown. A `ToolferryError` is a refusal, and anything else ends the connection. */
  failed(frame: Record<string, unknown>, error: unknown): void {
    if (error instanceof ToolferryError) return this.refuse(frame, error.code, error.message);
    this.owner.hook.log.error({ clientId: this.id, ...errorFields(error) }, "a frame could not be handled");
    this.connection?.close("internal_error", "The server failed to handle a frame");
  }

  /** Tells the client that messages have been lost. */
  gap(): void {
    if (!this.resumption) return;
    const frame = { type: "Gap" } as const;
    this.resumption.keep(frame);
    if (this.connected) this.respond(frame);
  }

  withdraw(sent: unknown): boolean {
    return (this.connected && sent !== undefined && this.connection?.outbox.withdraw(sent as Queued)) || false;
  }

  backlogProblem(value: unknown): string | undefined {
    const { limits } = this.owner.hook;
    const outbox = this.connection?.outbox;
    if (!outbox?.congested || outbox.unsentBytes + sizeOf(value) <= limits.maxUnsentBytes) return undefined;
    return `The client is not keeping up. ${overLimit("Its backlog", "maxUnsentBytes", limits)}.`;
  }

  drained(): Promise<void> | undefined {
    return this.connection?.outbox.drained();
  }

  acknowledge(ticket: string): void {
    if (this.connection) this.resumption?.acks.ticket(ticket);
  }

  rider(): Frame | undefined {
    return this.resumption?.acks.take();
  }

  closed({ conversationId, listenerId }: Address, code: string, message: string): void {
    const frame = { type: "ListenerClosed", conversationId, listenerId, code, message } as const;
    this.listeners.delete(listenerKey(frame));
    this.resumption?.noteClosed(frame);
    if (this.connected) this.respond(frame);
  }

  /** Takes a socket, and closes the previous one. */
  attach(connection: Connection): void {
    const previous = this.connection;
    previous?.close("replaced", "The client resumed on another socket");
    this.connection = connection;
    connection.session = this;
  }

  /** Puts a token's access in force, and closes the listeners that it does not cover. */
  setAccess(access: Access, mayStay: (listener: Listener) => boolean): void {
    if (access.subject !== this.subject) throw new ToolferryError("forbidden", "The new token is for another subject.");
    const lost = this.can.filter((permission) => !access.can.includes(permission));
    const changed = lost.length > 0 || access.can.length !== this.can.length;
    this.access = access;
    if (changed) this.owner.changed(this);
    this.#watchExpiry();
    for (const listener of [...this.listeners.values()]) {
      if (mayStay(listener) && !lost.some((permission) => listener.needs(permission))) continue;
      this.owner.hook.registry.expel(listener, "forbidden", "The new token does not cover this listener.");
    }
  }

  /** A socket has closed. `final` means that the client may not resume. */
  lost(connection: Connection, final: boolean): void {
    if (this.connection !== connection) return;
    this.connection = undefined;
    this.connected = false;
    clearTimeout(this.#expiry);
    if (this.ended) return;
    if (!this.resumption || final) return this.end("disconnected");
    this.awaitResume();
    this.announce();
  }

  /** Opens the resume window. */
  awaitResume(): void {
    this.connected = false;
    this.resumption?.openWindow(() => {
      this.end("expired");
      this.connection?.close("silent", "No Reconcile within the resume window");
    });
    this.owner.setAway(this, true);
  }

  /** The client is back, and has had this many messages. */
  resumed(messages: number): void {
    this.resumption?.closeWindow(messages);
    this.owner.setAway(this, false);
    this.connected = true;
    this.epoch = nanoid(8);
  }

  /** Tells watchers and the owner that the client has gone away, or come back. */
  announce(): void {
    this.owner.changed(this);
    for (const { conversationId } of this.listeners.values()) this.owner.hook.watchers.presence(conversationId);
  }

  /** The client is gone for good. */
  end(reason: LeaveReason): void {
    if (this.ended) return;
    this.ended = true;
    this.owner.remove(this);
    // Mark all first, so that no call moves from one of its listeners to another.
    for (const listener of this.listeners.values()) listener.superseded = true;
    for (const listener of this.listeners.values()) this.owner.hook.registry.leave(listener, reason);
    this.listeners.clear();
    this.resumption?.stop();
    this.#pieces = undefined;
    this.owner.changed(this);
    clearTimeout(this.#expiry);
  }

  #watchExpiry(): void {
    clearTimeout(this.#expiry);
    const left = this.expiresInMs;
    if (left === undefined || !this.connection) return;
    const expire = (): void => this.connection?.close("token_expired", "The token has expired");
    this.#expiry = left > MAX_TIMER_MS ? setTimeout(() => this.#watchExpiry(), MAX_TIMER_MS) : setTimeout(expire, left);
  }
}
