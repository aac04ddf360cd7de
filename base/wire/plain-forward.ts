import { isId } from "../options.js";

const isCount = (value: unknown): boolean => value === undefined || (Number.isFinite(value) && (value as number) >= 0);

/**
 * A fast path that accepts the usual `ToolCallForward` for less than a walk over its shape. A client cannot compile
 * the shape, since it must run without `eval`. False means "not sure", and the shape then decides.
 */
export function isPlainForward(frame: Record<string, unknown>): boolean {
  return (
    frame.type === "ToolCallForward" &&
    isId(frame.conversationId) &&
    isId(frame.callId) &&
    isId(frame.ticket) &&
    typeof frame.name === "string" &&
    isCount(frame.listenerId) &&
    isCount(frame.timeoutMs) &&
    isCount(frame.sentAt) &&
    (frame.turnId === undefined || isId(frame.turnId)) &&
    frame.childId === undefined &&
    frame.traceparent === undefined &&
    frame.purpose === undefined &&
    frame.terms === undefined
  );
}
