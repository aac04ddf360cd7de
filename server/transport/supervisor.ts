import { ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame } from "../../protocol/frames.js";
import type { Listener } from "../hook/listener.js";
import type { Session } from "./session.js";

export type SupervisingFrame = ClientFrame<"Stop" | "GetHistory" | "GetGrants" | "RevokeGrant">;

/** Answers what a listener asks of its conversation. The server's wiring implements it. */
export interface Supervisor {
  /** Rejects with a `ToolferryError` to refuse. */
  answer(listener: Listener, frame: SupervisingFrame): Promise<unknown>;
}

/** A page of history costs a hundred reads, so a client has only this many such requests open. */
const MAX_OPEN_READS = 4;
const MAX_OPEN_STOPS = 1000;
const open = new WeakMap<Session, { Stop: number; other: number }>();

/** Answers a request with `Done` or `Error`, on the socket that it came on. */
export async function supervise(supervisor: Supervisor, session: Session, frame: SupervisingFrame): Promise<void> {
  const { connection } = session;
  const counts = open.get(session) ?? { Stop: 0, other: 0 };
  const kind = frame.type === "Stop" ? "Stop" : "other";
  open.set(session, counts);
  try {
    if (++counts[kind] > (kind === "Stop" ? MAX_OPEN_STOPS : MAX_OPEN_READS)) {
      throw new ToolferryError("limit_reached", "Too many requests are open. Wait for their answers.");
    }
    const listener = session.find(frame);
    if (!listener) throw new ToolferryError("not_listening", "This client does not listen to that conversation.");
    const value = await supervisor.answer(listener, frame);
    if (connection?.open && !listener.left) connection.send({ type: "Done", requestId: frame.requestId, value });
    else if (connection?.open) throw new ToolferryError("not_listening", "The listener has closed.");
  } catch (error) {
    const refusal =
      error instanceof ToolferryError ? error : new ToolferryError("unavailable", "The server cannot reach its store.");
    if (connection?.open) session.refuse(frame, refusal.code, refusal.message);
  } finally {
    counts[kind]--;
  }
}
