import { sizeOf } from "../../base/values.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame, ServerFrame } from "../../protocol/frames.js";
import { type Limits, overLimit } from "../../protocol/limits.js";
import type { Listener } from "../hook/listener.js";
import { listenerKey } from "../hook/peer.js";
import type { ListenerRegistry } from "../hook/registry.js";
import { type Access, mayJoin } from "./access.js";
import { admissionOf, mayBeAdmitted } from "./admission.js";
import type { DeviceDesk } from "./device-desk.js";
import { ListenQueue } from "./listen-queue.js";
import type { OtherServers } from "./other-servers.js";
import type { Session } from "./session.js";

interface ListenParts {
  limits: Limits;
  registry: ListenerRegistry;
  devices: DeviceDesk;
  others: OtherServers | undefined;
}

/**
 * Takes a `Listen`: adds a listener, or replaces its tools.
 * @throws ToolferryError
 */
export function listen(parts: ListenParts, session: Session, frame: ClientFrame<"Listen">): void {
  const { others } = parts;
  const test = (): boolean | Promise<boolean> => mayJoin(session.access, frame.conversationId);
  if (!others) {
    const admit = (byToken: boolean): void =>
      void apply(parts, session, frame, byToken, (answer) => session.respond(answer));
    // A listener that is only replacing its tools has been admitted already.
    const byToken = !session.find(frame) && test();
    if (typeof byToken === "boolean") return admit(byToken);
    const { connection } = session;
    let tested = session.access;
    return connection?.hold(async () => {
      let covered = await byToken;
      // A refresh that came before this frame may have put another token in force meanwhile.
      while (tested !== session.access) [tested, covered] = [session.access, await test()];
      try {
        if (connection.open && !session.ended) admit(covered);
      } catch (error) {
        session.failed(frame, error);
      }
    });
  }

  // The answer waits until a dispatch on any server would find the listener, however long the store is away.
  const { connection } = session;
  enqueue(session, others, frame, async (queue) => {
    let access: Access;
    let byToken: boolean;
    do {
      access = session.access;
      byToken = await test();
      if (await mayBeAdmitted(parts, session, frame, byToken)) await others.follow(frame.conversationId);
    } while (access !== session.access);
    if (session.ended) return;
    let listening: ServerFrame<"Listening">;
    let listener: Listener;
    try {
      listener = apply(parts, session, frame, byToken, (answer) => (listening = answer));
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
  parts: ListenParts,
  session: Session,
  frame: ClientFrame<"Listen">,
  byToken: boolean,
  respond: (listening: ServerFrame<"Listening">) => void,
): Listener {
  const { registry, limits, devices } = parts;
  const { conversationId, listenerId, requestId, tools = [], watch } = frame;
  const accepted = (listener: Listener): void => {
    session.listeners.set(listenerKey(frame), listener);
    const { id, refused } = listener;
    respond({ type: "Listening", conversationId, listenerId, requestId, id, refused });
  };
  const existing = session.find(frame);
  if (existing) {
    registry.setInfo(existing, frame.info);
    registry.setGrants(existing, frame.grants);
    registry.setTools(existing, tools, accepted);
    devices.listened(session, existing);
    return existing;
  }
  const admission = admissionOf(parts, session, frame, byToken);
  if (!admission) {
    const cause = frame.invited ? "The invitation has been withdrawn." : "The token does not cover this conversation.";
    throw new ToolferryError("forbidden", cause);
  }
  if (watch && !session.can.includes("watch"))
    throw new ToolferryError("forbidden", 'The token lacks the "watch" permission.');
  if (session.listeners.has(listenerKey(frame))) {
    throw new ToolferryError("invalid_frame", "That listenerId is in use in another conversation.");
  }
  if (session.listeners.size >= limits.maxListenersPerConnection) {
    throw new ToolferryError("limit_reached", overLimit("One more listener", "maxListenersPerConnection", limits));
  }
  const listener = registry.join(conversationId, session, { ...frame, tools, admission, known: undefined }, accepted);
  devices.listened(session, listener);
  return listener;
}
