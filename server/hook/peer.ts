import { nanoid } from "nanoid";
import type { Feature, ServerFrame } from "../../protocol/frames.js";

/**
 * What a token's holder may do in a conversation: run tools, answer questions and approvals, see calls, send
 * messages, make calls over HTTP or MCP, and invite, dismiss and list devices over HTTP.
 */
export type Permission = "host" | "answer" | "watch" | "send" | "dispatch" | "invite";

/** What a client may do unless its token says otherwise. Dispatching and inviting must be asked for. */
export const PERMISSIONS: readonly Permission[] = ["host", "answer", "watch", "send"];

/** Every permission. */
export const GRANTABLE: readonly Permission[] = [...PERMISSIONS, "dispatch", "invite"];

/** The frames that the hook sends to a listener. */
export type ListenerFrame = ServerFrame<
  "ToolCallForward" | "ToolCallProceed" | "ToolCallCancel" | "CallUpdate" | "Presence" | "Message"
>;

/** `DropGrant` and `StopTasks` need the feature `supervise`, which a listener of `registerListener` cannot have. */
export type PeerFrame = ListenerFrame | ServerFrame<"DropGrant" | "StopTasks">;

/** How a frame names one of a client's listeners. */
export interface Address {
  conversationId: string;
  listenerId?: number | undefined;
}

/** The key of a listener among those of its client. */
export const listenerKey = ({ conversationId, listenerId }: Address): string | number => listenerId ?? conversationId;

/** A client, as the hook sees it. The transport and the cluster implement it; `ToolHook` leaves the optional parts out. */
export interface Peer {
  readonly subject: string;
  readonly can: readonly Permission[];
  readonly tickets: Tickets;
  /** The client always replies with tickets, so its call ids need no remembering. */
  readonly usesTickets: boolean;
  /** The client understands forwards that have a `purpose`, and enforces a forward's terms. */
  readonly handlesApprovals: boolean;
  /** What the client and its server agreed in `Hello`. */
  readonly features?: readonly Feature[] | undefined;
  /** False while the client is inside its resume window. */
  readonly connected: boolean;
  /** The client's socket is on another server. */
  readonly remote?: boolean;
  /** Returns whatever `withdraw` needs. `again` marks a forward that the client may have had. */
  send(frame: PeerFrame, again?: boolean): unknown;
  /** Takes back a frame. True means that the client will never see it. */
  withdraw?(sent: unknown): boolean;
  /** Why a value cannot be queued for the client now, if it cannot. */
  backlogProblem?(value: unknown): string | undefined;
  /** The server is done with this ticket's reply, so the client may forget it. */
  acknowledge?(ticket: string): void;
  /** Resolves when the client has caught up with what it was sent. Returns nothing if it has already. */
  drained?(): Promise<void> | undefined;
  /** The server removed this listener without being asked to. */
  closed?(listener: Address, code: string, message: string): void;
}

/** One client's tickets: `<series>.<number>`. The number lets a client recognize a forward that it has finished with. */
export class Tickets {
  readonly #series = `${nanoid(10)}.`;
  #issued = 0;

  next(): string {
    return this.#series + ++this.#issued;
  }
}
