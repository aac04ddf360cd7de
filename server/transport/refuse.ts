import { isId } from "../../base/options.js";
import type { ServerFrame } from "../../protocol/frames.js";
import type { Session } from "./session.js";

/** Answers a frame with an `Error`, and keeps the connection. */
export function refuse(session: Session, frame: Record<string, unknown>, code: string, message: string): void {
  const { requestId, conversationId, ticket } = frame;
  const error: ServerFrame<"Error"> = { type: "Error", code, message };
  if (typeof requestId === "number" && Number.isFinite(requestId) && requestId >= 0) error.requestId = requestId;
  if (isId(conversationId)) error.conversationId = conversationId;
  if (isId(ticket)) error.ticket = ticket;
  const fields = { clientId: session.id, conversationId: error.conversationId, frame: frame.type, code };
  session.board.hub.log.warn(fields, "frame refused");
  session.respond(error);
}
