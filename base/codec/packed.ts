import type { ClientFrame, ServerFrame } from "../../protocol/frames.js";
import type { RawFrame } from "./codec.js";

const FORWARD = 1;
const REPLY = 2;

/**
 * A call or a reply as an array of its fields by position, if that loses nothing. Any other frame is returned as it is.
 */
export function pack(frame: RawFrame): unknown {
  if (frame.type === "ToolCallForward") {
    const f = frame as ServerFrame<"ToolCallForward">;
    // In a packed frame nil means absent, so a call whose arguments are `null` keeps its named fields.
    if (f.args === null || (f.childId ?? f.traceparent ?? f.purpose ?? f.terms) !== undefined) return frame;
    return [
      FORWARD,
      f.listenerId,
      f.conversationId,
      f.callId,
      f.ticket,
      f.name,
      f.args,
      f.timeoutMs,
      f.sentAt,
      f.turnId,
    ];
  }
  if (frame.type !== "ReplyToTool") return frame;
  const f = frame as ClientFrame<"ReplyToTool">;
  if (f.output === undefined || (f.content ?? f.isError ?? f.error) !== undefined) return frame;
  return [REPLY, f.listenerId, f.conversationId, f.callId, f.ticket, f.output];
}

/** Whether `value` is a frame packed by position, rather than a batch or a frame with named fields. */
export function isPacked(value: unknown): value is unknown[] {
  return Array.isArray(value) && Number.isInteger(value[0]);
}

/**
 * The frame that `row` stands for, or `undefined` if its tag is unknown.
 * Absent fields are present as `undefined`, which gives every such frame the same shape.
 */
export function unpack(row: unknown[]): object | undefined {
  const listenerId = row[1] ?? undefined;
  const conversationId = row[2] ?? undefined;
  const callId = row[3] ?? undefined;
  const ticket = row[4] ?? undefined;
  if (row[0] === REPLY) return { type: "ReplyToTool", listenerId, conversationId, callId, ticket, output: row[5] };
  if (row[0] !== FORWARD) return undefined;
  return {
    type: "ToolCallForward",
    listenerId,
    conversationId,
    callId,
    ticket,
    name: row[5] ?? undefined,
    args: row[6] ?? undefined,
    timeoutMs: row[7] ?? undefined,
    sentAt: row[8] ?? undefined,
    turnId: row[9] ?? undefined,
  };
}
