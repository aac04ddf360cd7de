import { toValue, ValueError } from "../base/values.js";
import { describeThrown, ToolferryError } from "../protocol/errors.js";
import type { Limits } from "../protocol/limits.js";
import type { Value } from "../protocol/value.js";
import type { Listener } from "./hook/listener.js";

/**
 * A private copy of the application's message.
 * @throws ToolferryError with the code `invalid_message` or `too_large`.
 */
export function readMessage(data: unknown, limits: Limits): Value {
  try {
    return toValue(data, limits);
  } catch (error) {
    const code = error instanceof ValueError && error.tooLarge ? "too_large" : "invalid_message";
    throw new ToolferryError(code, `The message cannot be sent: ${describeThrown(error)}.`);
  }
}

/** Sends a message to every listener, and resolves with their number once one of them has room for more. */
export async function sendMessage(listeners: readonly Listener[], data: Value): Promise<number> {
  const problems = listeners.map(({ peer }) => peer.backlogProblem?.(data));
  if (problems[0] && problems.every(Boolean)) throw new ToolferryError("limit_reached", problems[0]);
  for (const { peer, conversationId, listenerId } of listeners)
    peer.send({ type: "Message", conversationId, listenerId, data });
  const waits = listeners.map(({ peer }) => peer.drained?.());
  if (waits.length > 0) await Promise.race(waits);
  return listeners.length;
}
