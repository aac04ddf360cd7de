import type { ClientFrame } from "../../protocol/frames.js";
import type { Listener } from "../hook/listener.js";
import type { Access } from "./access.js";
import type { Session } from "./session.js";

export type CallFrame = ClientFrame<"ReplyToTool" | "ToolProgress" | "ToolStatus">;

/** What the transport asks of the other servers on its store. The cluster implements it. */
export interface OtherServers {
  /** Brings here the session that a client asks to resume. Rejects if the client may not be welcomed. */
  beforeWelcome(hello: ClientFrame<"Hello">, access: Access): Promise<void>;
  /** Resolves once the hook knows the conversation's listeners on other servers. Returns nothing if it does already. */
  follow(conversationId: string): Promise<void> | undefined;
  /** Resolves when a dispatch on any server would find the listener as it now is. After a failure it writes again. */
  published(listener: Listener): Promise<void>;
  /** Resolves when what the store has failed should be tried again. */
  nextTry(): Promise<void>;
  storeFailed(error: unknown): void;
  /** Passes a frame to the servers that wait for its call. True means that nothing is left to do with it here. */
  passOn(session: Session, listener: Listener, frame: CallFrame): boolean;
  /** Reports a reply that is not valid to the servers that wait for its ticket. False if none does. */
  passOnMalformed(session: Session, ticket: string, problem: string, tooLarge: boolean): boolean;
  /** Finds out what should become of a ticket that no server is known to wait for. */
  reviewTicket(session: Session, listener: Listener, ticket: string, frame?: CallFrame): void;
}
