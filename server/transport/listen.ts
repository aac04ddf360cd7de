import { ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame, ServerFrame } from "../../protocol/frames.js";
import { type Limits, overLimit } from "../../protocol/limits.js";
import type { Listener } from "../hook/listener.js";
import { listenerKey } from "../hook/peer.js";
import type { ListenerRegistry } from "../hook/registry.js";
import { mayJoin } from "./access.js";
import type { OtherServers } from "./other-servers.js";
import type { Session } from "./session.js";

interface ListenParts {
  limits: Limits;
  registry: ListenerRegistry;
  others: OtherServers | undefined;
}

/**
 * Takes a `Listen`: adds a listener, or replaces its tools.
 * @throws ToolferryError
 */
export function listen(parts: ListenParts, session: Session, frame: ClientFrame<"Listen">): void {
  const { others } = parts;
  if (!others) return void apply(parts, session, frame, (listening) => session.respond(listening));

  // The answer waits until a dispatch on any server would find the listener. If the store is down, the client reconnects.
  const { connection } = session;
  connection?.hold(async () => {
    if (mayJoin(session.access, frame.conversationId)) await others.follow(frame.conversationId);
    if (!connection.open) return;
    const answers: ServerFrame[] = [];
    let listener: Listener;
    try {
      listener = apply(parts, session, frame, (listening) => answers.push(listening));
    } catch (error) {
      if (!(error instanceof ToolferryError)) throw error;
      return session.refuse(frame, error.code, error.message);
    }
    await others.published(listener);
    for (const answer of answers) connection.send(answer);
  });
}

function apply(
  { registry, limits }: ListenParts,
  session: Session,
  frame: ClientFrame<"Listen">,
  respond: (listening: ServerFrame<"Listening">) => void,
): Listener {
  const { conversationId, listenerId, requestId, tools = [], watch } = frame;
  const accepted = (listener: Listener): void => {
    session.listeners.set(listenerKey(frame), listener);
    const { id, refused } = listener;
    respond({ type: "Listening", conversationId, listenerId, requestId, id, refused });
  };
  const existing = session.find(frame);
  if (existing) {
    registry.setTools(existing, tools, accepted);
    return existing;
  }
  if (!mayJoin(session.access, conversationId)) {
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
  return registry.join(conversationId, session, { ...frame, tools, known: undefined }, accepted);
}
