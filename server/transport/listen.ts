import { sizeOf } from "../../base/values.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame, ServerFrame } from "../../protocol/frames.js";
import { type Limits, overLimit } from "../../protocol/limits.js";
import type { Listener } from "../hook/listener.js";
import { listenerKey } from "../hook/peer.js";
import type { ListenerRegistry } from "../hook/registry.js";
import { mayJoin } from "./access.js";
import { ListenQueue } from "./listen-queue.js";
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

  // The answer waits until a dispatch on any server would find the listener, however long the store is away.
  const { connection } = session;
  enqueue(session, others, frame, async (queue) => {
    if (mayJoin(session.access, frame.conversationId)) await others.follow(frame.conversationId);
    if (session.ended) return;
    let listening: ServerFrame<"Listening">;
    let listener: Listener;
    try {
      listener = apply(parts, session, frame, (answer) => (listening = answer));
    } catch (error) {
      return session.failed(frame, error);
    }
    const answer = async (): Promise<void> => {
      await others.published(listener);
      // A client that has resumed since then has sent its `Listen` again.
      if (connection?.open) connection.send(listening);
    };
    // The listener works on this server already, so only its answers go on waiting, in a lane of their own.
    const answerLater = (): void => queue.add(listener, 0, answer, false);
    if (queue.has(listener)) answerLater();
    else await answer().catch(answerLater);
  });
}

/** Runs `step` in the lane of its frame's conversation. */
export function enqueue(
  session: Session,
  others: OtherServers,
  frame: { conversationId: string },
  step: (queue: ListenQueue) => Promise<void> | void,
): void {
  session.listenQueue ??= new ListenQueue({
    get ended() {
      return session.ended;
    },
    nextTry: () => others.nextTry(),
    failed: (error) => others.storeFailed(error),
    emptied: () => (session.listenQueue = undefined),
  });
  const queue = session.listenQueue;
  queue.add(frame.conversationId, sizeOf(frame), () => step(queue));
  const room = queue.room();
  if (room) session.connection?.hold(() => room);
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
