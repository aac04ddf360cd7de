import { ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame, ServerFrame } from "../../protocol/frames.js";
import { overLimit } from "../../protocol/limits.js";
import type { Cluster } from "../cluster/cluster.js";
import type { Listener } from "../hook/listener.js";
import { mayJoin } from "./grant.js";
import { refuse } from "./refuse.js";
import { listenerKey, type Session } from "./session.js";

/**
 * Adds a listener, or replaces its tools.
 * @throws ToolferryError
 */
export function listen(
  session: Session,
  frame: ClientFrame<"Listen">,
  respond: (listening: ServerFrame<"Listening">) => void,
): Listener {
  const { roster, limits } = session.board.hub;
  const { conversationId, listenerId, requestId, tools = [], watch } = frame;
  const accepted = (listener: Listener): void => {
    session.listeners.set(listenerKey(frame), listener);
    const { id, refused } = listener;
    respond({ type: "Listening", conversationId, listenerId, requestId, id, refused });
  };
  const existing = session.find(frame);
  if (existing) {
    roster.setTools(existing, tools, accepted);
    return existing;
  }

  if (!mayJoin(session.grant, conversationId)) {
    throw new ToolferryError("forbidden", "The token does not cover this conversation.");
  }
  if (watch && !session.can.includes("watch"))
    throw new ToolferryError("forbidden", 'The token lacks the "watch" permission.');
  if (session.listeners.has(listenerKey(frame))) {
    throw new ToolferryError("invalid_frame", "That listenerId is in use in another conversation.");
  }
  if (session.listeners.size >= limits.maxListenersPerConnection) {
    throw new ToolferryError("limit_reached", overLimit("One more listener", "maxListenersPerConnection", limits));
  }
  return roster.join(conversationId, session, { ...frame, tools, known: undefined }, accepted);
}

/** Answers only once a dispatch on any server would find the listener. If the store is down, the client reconnects. */
export function listenInCluster(session: Session, cluster: Cluster, frame: ClientFrame<"Listen">): void {
  const { connection } = session;
  connection?.hold(async () => {
    if (mayJoin(session.grant, frame.conversationId)) await cluster.follow(frame.conversationId);
    if (!connection.open) return;
    const answers: ServerFrame[] = [];
    let listener: Listener;
    try {
      listener = listen(session, frame, (listening) => answers.push(listening));
    } catch (error) {
      if (!(error instanceof ToolferryError)) throw error;
      return refuse(session, frame, error.code, error.message);
    }
    await cluster.published(listener);
    for (const answer of answers) connection.send(answer);
  });
}
