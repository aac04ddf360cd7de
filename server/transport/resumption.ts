import { timingSafeEqual } from "node:crypto";
import { nanoid } from "nanoid";
import { Acknowledger } from "../../base/wire/acknowledger.js";
import { MessageLog } from "../../base/wire/message-log.js";
import type { ClientFrame, ServerFrame } from "../../protocol/frames.js";
import { nextOrder } from "../hook/delivery.js";
import type { Listener } from "../hook/listener.js";
import { listenerKey, type Session } from "./session.js";

type Logged = ServerFrame<"Message" | "CallUpdate" | "Gap">;

/** A session's messages, as one server gives them to the next. */
export interface Handover {
  frames: Logged[];
  /** The number before the first of them, if the numbering is the client's. */
  after: number | undefined;
  received: number | undefined;
}

/** What lets a session ride out the loss of its socket. */
export class Resumption {
  secret = nanoid(32);
  readonly acks: Acknowledger;
  readonly log: MessageLog<Logged>;
  /** Listeners that the server closed, in case the client never heard. */
  #closed: Map<string | number, ServerFrame<"ListenerClosed">> | undefined;
  /** False after a takeover without the messages: their numbers then follow whatever the client has had. */
  #numbered = true;
  #window: NodeJS.Timeout | undefined;

  constructor(
    private readonly session: Session,
    readonly windowMs: number,
  ) {
    this.acks = new Acknowledger((ack) => session.connection?.sendAhead(ack));
    this.log = new MessageLog(session.board.hub.limits.maxUnsentBytes);
  }

  accepts(secret: string): boolean {
    const [given, own] = [Buffer.from(secret), Buffer.from(this.secret)];
    return given.length === own.length && timingSafeEqual(given, own);
  }

  keep(frame: Logged): void {
    this.log.append(frame, nextOrder());
  }

  /** Tells the client that messages have been lost. */
  gap(): void {
    const frame = { type: "Gap" } as const;
    this.keep(frame);
    if (this.session.connected) this.session.respond(frame);
  }

  handOver(): Handover {
    const frames = this.log.after(0).map(({ frame }) => frame);
    return { frames, after: this.#numbered ? this.log.sent - frames.length : undefined, received: this.log.received };
  }

  /** Carries on a session from another server, which has given up its messages only if it is alive. */
  restore(secret: string, handover: Handover | undefined): void {
    this.secret = secret;
    this.session.connected = false;
    this.#numbered = handover?.after !== undefined;
    this.log.renumber(handover?.after ?? 0);
    this.log.received = handover?.received;
    for (const frame of handover?.frames ?? [{ type: "Gap" } as const]) this.keep(frame);
    this.wait();
  }

  noteClosed(frame: ServerFrame<"ListenerClosed">): void {
    this.#closed ??= new Map();
    this.#closed.set(listenerKey(frame), frame);
    const [oldest] = this.#closed.keys();
    const most = this.session.board.hub.limits.maxListenersPerConnection;
    if (oldest !== undefined && this.#closed.size > most) this.#closed.delete(oldest);
  }

  /** Opens the window. A socket that comes and goes without reconciling does not extend it. */
  wait(): void {
    const { session } = this;
    this.acks.take();
    this.#window ??= setTimeout(() => {
      session.end("expired");
      session.connection?.close("silent", "No Reconcile within the resume window");
    }, this.windowMs);
    session.board.noteAway(session);
  }

  /** Repairs whatever was lost, from the client's account of what it holds. */
  reconcile(frame: ClientFrame<"Reconcile">): void {
    const { session } = this;
    if (session.connected) return;
    this.#matchListeners(frame);
    clearTimeout(this.#window);
    this.#window = undefined;
    session.board.noteBack(session);
    session.connected = true;
    session.epoch = nanoid(8);
    if (!this.#numbered) this.log.renumber(frame.messages);
    this.#numbered = true;

    const open = new Set<string>();
    for (const { ticket, ...address } of frame.open) {
      open.add(ticket);
      const listener = session.find(address);
      if (listener?.deliveries.has(ticket)) continue;
      if (listener && session.board.cluster) {
        session.board.cluster.orphans.review({ session, listener, ticket });
        continue;
      }
      const { conversationId, listenerId } = address;
      session.send({ type: "ToolCallCancel", conversationId, listenerId, ticket, reason: "cancelled" });
    }
    const missed = this.log.after(frame.messages);
    const resend = missed.map(({ frame: logged, order }) => ({ order, send: () => this.#resend(logged) }));
    for (const listener of session.listeners.values()) {
      listener.superseded = false;
      for (const lost of lostForwards(listener, open)) resend.push(lost);
    }
    for (const { send } of resend.sort((a, b) => a.order - b.order)) send();
    // Watchers that have missed updates for good start again from what is open.
    if ((missed[0]?.frame.seq ?? 0) > frame.messages + 1 || missed.some(({ frame: { type } }) => type === "Gap")) {
      for (const listener of session.listeners.values()) session.board.hub.watchers.catchUp(listener);
    }
    session.announce();
  }

  stop(): void {
    clearTimeout(this.#window);
    this.acks.stop();
    this.session.board.noteBack(this.session);
  }

  /** The new token may not cover a listener that has gone. Only the number is sent then, so that no gap is seen. */
  #resend(frame: Logged): void {
    if (frame.type === "Gap") return this.session.respond(frame);
    const { conversationId, listenerId, seq } = frame;
    this.session.respond(this.session.find(frame) ? frame : { type: "Message", conversationId, listenerId, seq });
  }

  #matchListeners(frame: ClientFrame<"Reconcile">): void {
    const { session } = this;
    const kept = new Set(frame.listeners.map(listenerKey));
    for (const [key, listener] of session.listeners) {
      if (kept.has(key)) continue;
      session.listeners.delete(key);
      session.board.hub.roster.leave(listener, "closed");
    }
    for (const [key, closed] of this.#closed ?? []) {
      if (kept.has(key) && !session.listeners.has(key)) session.respond(closed);
      else this.#closed?.delete(key);
    }
  }
}

/** A client forgets a ticket only once it is acknowledged, so an open one that it does not list never arrived. */
function lostForwards(listener: Listener, open: ReadonlySet<string>): { order: number; send(): void }[] {
  const lost = [];
  for (const delivery of listener.deliveries.values()) {
    // The handle is into the old socket's outbox.
    delivery.sent = undefined;
    if (delivery.state === "answered" || open.has(delivery.ticket)) continue;
    lost.push({ order: delivery.order, send: () => delivery.attempt.send(delivery) });
  }
  return lost;
}
