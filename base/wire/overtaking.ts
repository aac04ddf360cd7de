import type { Frame } from "../../protocol/frames.js";

const changesListener = ({ type }: Frame): boolean =>
  type === "Listen" || type === "Unlisten" || type === "Listening" || type === "ListenerClosed";

/**
 * Frames of one lane never overtake each other. A call has a lane, and so have a conversation's listeners, and the
 * frames that share `seq`.
 */
export function laneOf(frame: Frame): string {
  const { type, ticket, conversationId } = frame as { type: Frame["type"]; ticket?: string; conversationId?: string };
  if (type === "CallUpdate" || type === "StopTasks" || type === "Gap") return "Message";
  return ticket ?? (changesListener(frame) ? `Listen ${conversationId}` : type);
}

/** The frames that have to wait in an outbox, and which of the later frames must wait with them. */
export class WaitingFrames {
  readonly #lanes = new Set<string>();
  /** For each conversation with a frame that waits: whether all its later frames must wait too. */
  readonly #conversations = new Map<string, boolean>();
  #holdsPings = false;
  #holdsAll = false;

  add(frame: Frame): void {
    this.#lanes.add(laneOf(frame));
    // A client pings to learn that these frames have been read.
    this.#holdsPings ||= changesListener(frame) || frame.type === "ToolStatus";
    this.#holdsAll ||= frame.type === "Reconcile";
    if (!("conversationId" in frame) || frame.conversationId === undefined) return;
    const holdsConversation = frame.type === "Message" || changesListener(frame);
    this.#conversations.set(frame.conversationId, this.#conversations.get(frame.conversationId) || holdsConversation);
  }

  holdUp(frame: Frame): boolean {
    if (this.#holdsAll || this.#lanes.has(laneOf(frame))) return true;
    if (frame.type === "Ping" || frame.type === "Pong") return this.#holdsPings;
    const held = "conversationId" in frame ? this.#conversations.get(frame.conversationId ?? "") : undefined;
    return frame.type === "Unlisten" || frame.type === "ListenerClosed" ? held !== undefined : held === true;
  }
}
