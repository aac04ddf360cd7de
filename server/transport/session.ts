import { nanoid } from "nanoid";
import { sizeOf } from "../../base/values.js";
import type { Queued } from "../../base/wire/outbox.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame, Feature, Frame, ServerFrame } from "../../protocol/frames.js";
import { MAX_TIMER_MS, overLimit } from "../../protocol/limits.js";
import { type Link, type Listener, type ListenerFrame, type Permission, Tickets } from "../hook/listener.js";
import type { LeaveReason } from "../hook/roster.js";
import type { Connection } from "./connection.js";
import { type Admitted, mayJoin } from "./grant.js";
import { receiveFrame, receiveInvalidFrame } from "./receive.js";
import { Resumption } from "./resumption.js";
import type { Switchboard } from "./switchboard.js";

/** How a frame names one of the client's listeners. */
export interface Address {
  conversationId: string;
  listenerId?: number | undefined;
}

export const listenerKey = ({ conversationId, listenerId }: Address): string | number => listenerId ?? conversationId;

/** One client, across however many sockets it takes. */
export class Session implements Link {
  /** New with each socket that it reconciles on. */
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
  #expiry: NodeJS.Timeout | undefined;

  constructor(
    readonly board: Switchboard,
    public grant: Admitted,
    readonly features: readonly Feature[],
    readonly id = nanoid(),
  ) {
    const resumes = features.includes("resume");
    this.handlesApprovals = features.includes("approvals");
    this.usesTickets = resumes || this.handlesApprovals || features.includes("tickets");
    const windowMs = grant.resumeWindowMs ?? board.resumeWindowMs;
    this.resumption = resumes && windowMs > 0 ? new Resumption(this, windowMs) : undefined;
  }

  get subject(): string {
    return this.grant.subject;
  }

  get can(): readonly Permission[] {
    return this.grant.can;
  }

  get expiresInMs(): number | undefined {
    return this.grant.expiresAt === undefined ? undefined : Math.max(0, this.grant.expiresAt - Date.now());
  }

  get busy(): boolean {
    return this.board.hub.pending.count > 1 || this.board.cluster !== undefined;
  }

  find(address: Address): Listener | undefined {
    const listener = this.listeners.get(listenerKey(address));
    return listener?.conversation.id === address.conversationId ? listener : undefined;
  }

  send(frame: ListenerFrame, again?: boolean): Queued | undefined {
    // A client that keeps no ledger would run it twice.
    if (again && !this.features.includes("resume")) return undefined;
    const connection = this.connected ? this.connection : undefined;
    if (frame.type === "ToolCallCancel") return void connection?.outbox.sendAhead(frame);
    if (frame.type === "CallUpdate" && frame.call.progress !== undefined) {
      if (connection?.outbox.congested) return undefined;
    } else if (frame.type === "Message" || frame.type === "CallUpdate") this.resumption?.keep(frame);
    return connection?.send(frame);
  }

  /** Sends a frame that answers one of the client's own. */
  respond(frame: ServerFrame): void {
    this.connection?.send(frame);
  }

  withdraw(sent: unknown): boolean {
    return (this.connected && sent !== undefined && this.connection?.outbox.withdraw(sent as Queued)) || false;
  }

  backlogProblem(value: unknown): string | undefined {
    const { limits } = this.board.hub;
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

  closed(listener: Listener, code: string, message: string): void {
    const address = { conversationId: listener.conversation.id, listenerId: listener.listenerId };
    const frame = { type: "ListenerClosed", ...address, code, message } as const;
    this.listeners.delete(listenerKey(address));
    this.resumption?.noteClosed(frame);
    if (this.connected) this.respond(frame);
  }

  receive(frame: ClientFrame): void {
    receiveFrame(this, frame);
  }

  receiveInvalid(frame: Record<string, unknown>, problem: string, tooLarge: boolean): void {
    receiveInvalidFrame(this, frame, problem, tooLarge);
  }

  /** Takes a socket, and fences out the one before. */
  attach(connection: Connection): void {
    const previous = this.connection;
    previous?.close("replaced", "The client resumed on another socket");
    this.connection = connection;
    connection.session = this;
  }

  /** Puts a grant in force, and closes the listeners that it does not cover. */
  regrant(grant: Admitted): void {
    if (grant.subject !== this.subject) throw new ToolferryError("forbidden", "The new token is for another subject.");
    const lost = this.can.filter((permission) => !grant.can.includes(permission));
    const changed = lost.length > 0 || grant.can.length !== this.can.length;
    this.grant = grant;
    if (changed) this.board.cluster?.sessionChanged(this);
    this.#watchExpiry();
    for (const listener of [...this.listeners.values()]) {
      if (mayJoin(grant, listener.conversation.id) && !lost.some((permission) => listener.needs(permission))) continue;
      this.board.hub.roster.leave(listener, "forbidden");
      this.closed(listener, "forbidden", "The new token does not cover this listener.");
    }
  }

  /** Its socket is gone. */
  lost(connection: Connection, final: boolean): void {
    if (this.connection !== connection) return;
    this.connection = undefined;
    this.connected = false;
    clearTimeout(this.#expiry);
    if (this.ended) return;
    if (!this.resumption || final) return this.end("disconnected");
    this.resumption.wait();
    this.announce();
  }

  /** It has gone away, or come back. */
  announce(): void {
    this.board.cluster?.sessionChanged(this);
    for (const { conversation } of this.listeners.values()) this.board.hub.watchers.presence(conversation);
  }

  /** The client is gone for good. */
  end(reason: LeaveReason): void {
    if (this.ended) return;
    this.ended = true;
    this.board.sessions.delete(this.id);
    // Mark all first, so that no call moves from one of its listeners to another.
    for (const listener of this.listeners.values()) listener.superseded = true;
    for (const listener of this.listeners.values()) this.board.hub.roster.leave(listener, reason);
    this.listeners.clear();
    this.resumption?.stop();
    this.board.cluster?.sessionChanged(this);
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
