import { isId } from "../options.js";

const isCount = (value: unknown): boolean => value === undefined || (Number.isFinite(value) && (value as number) >= 0);

/**
 * A fast path that accepts the usual `ToolCallForward` at a tenth of the cost of its zod schema, which a client cannot
 * compile since it must run without `eval`. False means "not sure", and the schema then decides.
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
