import { isId } from "../../base/options.js";
import { toValue, ValueError } from "../../base/values.js";
import { describeThrown, ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame } from "../../protocol/frames.js";
import type { Connection } from "./connection.js";
import { listen, listenInCluster } from "./listen.js";
import { refuse } from "./refuse.js";
import { listenerKey, type Session } from "./session.js";

/** What the server does with each frame from a client that it has welcomed. */
export function receiveFrame(session: Session, frame: ClientFrame): void {
  const { hub, cluster } = session.board;
  try {
    switch (frame.type) {
      case "ReplyToTool":
        return reply(session, frame);
      case "ToolProgress": {
        const listener = session.find(frame);
        if (listener && !cluster?.relay.fromClient(session, listener, frame)) hub.replies.progress(listener, frame);
        return;
      }
      case "ToolStatus":
        return status(session, frame);
      case "Message":
        return message(session, frame);
      case "Listen":
        return cluster
          ? listenInCluster(session, cluster, frame)
          : void listen(session, frame, (listening) => session.respond(listening));
      case "Unlisten": {
        const listener = session.find(frame);
        if (listener) session.listeners.delete(listenerKey(frame));
        return listener && hub.roster.leave(listener, "closed");
      }
      case "Ack":
        return session.resumption?.log.acknowledge(frame.messages ?? 0);
      case "Reconcile":
        return session.resumption?.reconcile(frame);
      case "Refresh":
        return void refresh(session, frame);
      case "Goodbye":
        session.end("closed");
        return session.connection?.close("normal", "Goodbye");
      case "Hello":
        throw new ToolferryError("invalid_frame", "Hello has been said already.");
    }
  } catch (error) {
    if (!(error instanceof ToolferryError)) throw error;
    refuse(session, frame, error.code, error.message);
  }
}

/** An invalid reply fails its call; any other invalid frame is only refused. */
export function receiveInvalidFrame(
  session: Session,
  frame: Record<string, unknown>,
  problem: string,
  tooLarge: boolean,
): void {
  refuse(session, frame, tooLarge ? "too_large" : "invalid_frame", problem);
  if (frame.type !== "ReplyToTool") return;
  const ticket = isId(frame.ticket) ? frame.ticket : undefined;
  const relay = session.board.cluster?.relay;
  for (const listener of session.listeners.values()) {
    const byId = listener.conversation.id === frame.conversationId && frame.ticket === undefined;
    const known = ticket ?? (byId ? listener.usedIds?.get(frame.callId as string) : undefined);
    const delivery = listener.deliveries.get(known ?? "");
    if (!delivery && known && relay?.malformed(session, known, problem, tooLarge)) return;
    if (!delivery) continue;
    const address = { callId: delivery.attempt.call.id, ticket };
    session.board.hub.replies.malformed(listener, address, new ValueError(tooLarge, problem));
    return;
  }
  if (ticket) session.acknowledge(ticket);
}

function reply(session: Session, frame: ClientFrame<"ReplyToTool">): void {
  const { replies } = session.board.hub;
  const { ticket } = frame;
  const listener = session.find(frame);
  const { cluster } = session.board;
  if (listener && cluster?.relay.fromClient(session, listener, frame)) return;
  const resolution = listener && replies.resolve(listener, frame);
  if (resolution?.status === "settled") return;
  const known = ticket ?? listener?.usedIds?.get(frame.callId);
  if (cluster && listener && known && resolution?.status === "duplicate" && !listener.deliveries.has(known)) {
    return cluster.stray(session, listener, frame, known);
  }
  // A ticket that is still open is acknowledged when its call ends, and not before the outcome is recorded.
  if (ticket !== undefined && !listener?.deliveries.has(ticket)) session.acknowledge(ticket);
  if (resolution?.status === "refused") throw new ToolferryError(resolution.code, resolution.message);
  if (!listener && !replies.late(session.subject, frame.conversationId, frame)) throw notListening();
}

function status(session: Session, frame: ClientFrame<"ToolStatus">): void {
  const { cluster } = session.board;
  const listener = session.find(frame);
  const delivery = listener?.deliveries.get(frame.ticket);
  if (delivery) delivery.attempt.status(delivery, frame);
  else if (cluster && listener && !cluster.relay.fromClient(session, listener, frame))
    cluster.stray(session, listener, frame, frame.ticket);
}

function message(session: Session, frame: ClientFrame<"Message">): void {
  const { board, resumption } = session;
  if (resumption && frame.seq !== undefined) {
    const missed = resumption.log.arrive(frame.seq);
    resumption.acks.messages(resumption.log.received ?? 0);
    if (missed < 0) return;
    if (missed > 0) for (const listener of session.listeners.values()) board.owner.messageGap(listener, missed);
  }
  const listener = session.find(frame);
  if (!listener) throw notListening();
  if (!session.can.includes("send")) throw new ToolferryError("forbidden", 'The token lacks the "send" permission.');
  let data: unknown;
  try {
    data = toValue(frame.data, board.hub.limits);
  } catch (error) {
    throw new ToolferryError("invalid_frame", `The message was refused: ${describeThrown(error)}.`);
  }
  board.owner.message(listener, data);
}

const refreshing = new WeakSet<Connection>();

async function refresh(session: Session, frame: ClientFrame<"Refresh">): Promise<void> {
  const { connection } = session;
  if (!connection) return;
  if (refreshing.has(connection)) return refuse(session, frame, "limit_reached", "One refresh at a time.");
  refreshing.add(connection);
  try {
    const grant = await session.board.authenticator.admit({ ...connection.origin, token: frame.token });
    if (session.connection !== connection) return;
    session.regrant(grant);
    session.respond({ type: "Refreshed", requestId: frame.requestId, expiresInMs: session.expiresInMs });
  } catch (error) {
    // After a resume the client has sent the request again.
    if (session.connection !== connection) return;
    refuse(session, frame, error instanceof ToolferryError ? error.code : "internal_error", describeThrown(error));
  } finally {
    refreshing.delete(connection);
  }
}

const notListening = (): ToolferryError =>
  new ToolferryError("not_listening", "This client does not listen to that conversation.");
