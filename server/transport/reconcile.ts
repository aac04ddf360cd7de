import type { ClientFrame } from "../../protocol/frames.js";
import type { Listener } from "../hook/listener.js";
import { listenerKey } from "../hook/peer.js";
import type { ListenerRegistry } from "../hook/registry.js";
import type { Watchers } from "../hook/watchers.js";
import type { OtherServers } from "./other-servers.js";
import type { Logged } from "./resumption.js";
import type { Session } from "./session.js";

interface ReconcileParts {
  registry: ListenerRegistry;
  watchers: Watchers;
  others: OtherServers | undefined;
}

/** Ends a resume: repairs whatever was lost with the old socket, from the client's account of what it holds. */
export function reconcile(parts: ReconcileParts, session: Session, frame: ClientFrame<"Reconcile">): void {
  const { resumption } = session;
  if (!resumption || session.connected) return;
  session.connection?.outbox.resume(frame.unfinished);
  matchListeners(parts, session, frame);
  session.resumed(frame.messages);
  dropUnknownTickets(parts, session, frame);

  const open = new Set(frame.open.map(({ ticket }) => ticket));
  const missed = resumption.log.after(frame.messages);
  const due = missed.map(({ frame: logged, order }) => ({ order, send: () => resend(session, logged) }));
  for (const listener of session.listeners.values()) {
    listener.superseded = false;
    for (const lost of lostForwards(listener, open)) due.push(lost);
  }
  for (const { send } of due.sort((a, b) => a.order - b.order)) send();
  // Watchers that have missed updates for good, or are in a new process, start again from the calls that are open.
  const gap = (missed[0]?.frame.seq ?? 0) > frame.messages + 1 || missed.some(({ frame: { type } }) => type === "Gap");
  if (gap || frame.restarted) {
    for (const listener of session.listeners.values()) parts.watchers.catchUp(listener);
  }
  session.announce();
}

/** Removes the listeners that the client has closed, and tells it again of those that the server has closed. */
function matchListeners({ registry }: ReconcileParts, session: Session, frame: ClientFrame<"Reconcile">): void {
  const kept = new Set(frame.listeners.map(listenerKey));
  for (const [key, listener] of session.listeners) {
    if (kept.has(key)) continue;
    session.listeners.delete(key);
    registry.leave(listener, "closed");
  }
  const closed = session.resumption?.closed;
  for (const [key, notice] of closed ?? []) {
    if (kept.has(key) && !session.listeners.has(key)) session.respond(notice);
    else closed?.delete(key);
  }
}

/** Cancels what the client is running for calls that have ended, unless another server may want the result. */
function dropUnknownTickets({ others }: ReconcileParts, session: Session, frame: ClientFrame<"Reconcile">): void {
  for (const { ticket, conversationId, listenerId } of frame.open) {
    const listener = session.find({ conversationId, listenerId });
    if (listener?.deliveries.has(ticket)) continue;
    if (listener && others) others.reviewTicket(session, listener, ticket);
    else session.send({ type: "ToolCallCancel", conversationId, listenerId, ticket, reason: "cancelled" });
  }
}

/** The new token may not cover a listener that has gone. Only the frame's number is sent then, so that no gap is seen. */
function resend(session: Session, frame: Logged): void {
  if (frame.type === "Gap") return session.respond(frame);
  const { conversationId, listenerId, seq } = frame;
  session.respond(session.find(frame) ? frame : { type: "Message", conversationId, listenerId, seq });
}

/** A client forgets a ticket only once it is acknowledged, so an open ticket that it does not list never arrived. */
function lostForwards(listener: Listener, open: ReadonlySet<string>): { order: number; send(): void }[] {
  const lost = [];
  for (const delivery of listener.deliveries.values()) {
    // This handle points into the old socket's outbox.
    delivery.sent = undefined;
    if (delivery.state === "answered" || open.has(delivery.ticket)) continue;
    lost.push({ order: delivery.order, send: () => delivery.attempt.send(delivery) });
  }
  return lost;
}
