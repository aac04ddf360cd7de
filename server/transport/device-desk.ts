import type { ClientFrame } from "../../protocol/frames.js";
import type { Listener } from "../hook/listener.js";
import type { Session } from "./session.js";

/** What the transport asks about devices and their invitations. server/devices implements it. */
export interface DeviceDesk {
  /** Whether an invitation covers this client in a conversation that the server follows. */
  admits(conversationId: string, subject: string, name: string | undefined): boolean;
  /** The same from the store, for a conversation that the server may not follow. */
  mayAdmit(conversationId: string, subject: string, name: string | undefined): Promise<boolean>;
  /** A `Listen` has been accepted. */
  listened(session: Session, listener: Listener): void;
  /** @throws ToolferryError */
  receive(session: Session, frame: ClientFrame<"StandBy" | "StandDown" | "Decline">): void;
}
