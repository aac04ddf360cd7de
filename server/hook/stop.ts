import type { Person } from "../../protocol/approval.js";
import type { Call } from "./call.js";
import type { Listener } from "./listener.js";
import type { Pending } from "./pending.js";
import { watchedKeyOf } from "./watchers.js";

/** A person's order to stop a conversation's calls: those with this watchers' key or call id, or else all. */
export interface StopOrder {
  conversationId: string;
  key?: string | undefined;
  callId?: string | undefined;
  by: Person;
}

const STOPPED = "A person stopped this call. Do not start it again unless they ask.";

/** Stops the calls that this server holds, and resolves with their number. */
export function stopCalls(pending: Pending, { conversationId, key, callId, by }: StopOrder): Promise<number> {
  const isMeant = (call: Call): boolean =>
    (key === undefined || watchedKeyOf(call) === key) && (callId === undefined || call.id === callId);
  return pending.interrupt(conversationId, isMeant, { code: "cancelled", message: STOPPED, by });
}

/** Has listeners end their background tasks, which are no open calls once they have started. */
export function stopTasks(listeners: readonly Listener[]): void {
  for (const { peer, conversationId, listenerId } of listeners) {
    if (peer.features?.includes("supervise")) peer.send({ type: "StopTasks", conversationId, listenerId });
  }
}
