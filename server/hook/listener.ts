import { nanoid } from "nanoid";
import { ChurningMap } from "../../base/churning-map.js";
import type { ServerFrame, ToolResult } from "../../protocol/frames.js";
import type { ToolDeclaration } from "../../protocol/tool.js";
import { permissionFor, type RefusedTool, type ToolSet } from "./catalog.js";
import type { ConversationState } from "./conversation-state.js";
import type { Delivery } from "./delivery.js";

/**
 * What a token's holder may do in a conversation: run tools, answer questions and approvals, see calls, send
 * messages, and make calls over HTTP or MCP.
 */
export type Permission = "host" | "answer" | "watch" | "send" | "dispatch";

/** What a client has unless its grant says otherwise. Dispatching is an agent's right, and must be asked for. */
export const PERMISSIONS: readonly Permission[] = ["host", "answer", "watch", "send"];

/** A listener, as the application sees it. */
export interface ListenerInfo {
  /** Unique, and new each time a client listens. */
  readonly id: string;
  readonly conversationId: string;
  /** Who it authenticated as. */
  readonly subject: string;
  /** The stable name that it chose, if any. */
  readonly name: string | undefined;
  /** The names of the tools that it offers. */
  readonly tools: string[];
  /** The tools that it declared and the server refused. */
  readonly refused: RefusedTool[];
  /** False while its client is inside the resume window. */
  readonly connected: boolean;
}

/** The frames that the hook sends to a listener. */
export type ListenerFrame = ServerFrame<
  "ToolCallForward" | "ToolCallProceed" | "ToolCallCancel" | "CallUpdate" | "Presence" | "Message"
>;

/** What `registerListener` takes. */
export interface ListenerOptions {
  /** The tools that it lends to the conversation. */
  tools?: readonly ToolDeclaration[];
  /** Carries a frame to the client. */
  send(frame: ListenerFrame): void;
  /** Who it is: `anonymous` by default. */
  subject?: string;
  /** A stable name, such as the machine's. A later listener of the same name and subject takes its place. */
  name?: string;
  /** Everything by default. */
  can?: readonly Permission[];
  /** Whether it is sent each call's life. */
  watch?: boolean;
}

/** A client, as its listeners see it. A transport with queues and resuming implements the optional parts. */
export interface Link {
  readonly subject: string;
  readonly can: readonly Permission[];
  readonly tickets: Tickets;
  /** It always replies with tickets, so its call ids need no remembering. */
  readonly usesTickets: boolean;
  /** It understands forwards that are not calls: those with a `purpose`. */
  readonly handlesApprovals: boolean;
  /** False while the client is inside its resume window. */
  readonly connected: boolean;
  /** Its socket is another server's. */
  readonly remote?: boolean;
  /** Returns whatever `withdraw` needs. `again` marks a forward that the client may have had. */
  send(frame: ListenerFrame, again?: boolean): unknown;
  /** Takes back a frame. True means that the client will never see it. */
  withdraw?(sent: unknown): boolean;
  /** Why a value cannot be queued for the client now, if it cannot. */
  backlogProblem?(value: unknown): string | undefined;
  /** The server is done with this ticket's reply, so the client may forget it. */
  acknowledge?(ticket: string): void;
  /** Resolves when the client has caught up; nothing if it has. */
  drained?(): Promise<void> | undefined;
  /** The hook removed this listener by itself. */
  closed?(listener: Listener, code: string, message: string): void;
}

/** One client's tickets: `<series>.<number>`. The number is how a client knows a forward that it has finished with. */
export class Tickets {
  readonly #series = `${nanoid(10)}.`;
  #issued = 0;

  next(): string {
    return this.#series + ++this.#issued;
  }
}

export interface EarlyReply {
  result: ToolResult;
  release(): void;
}

/** Ids have a form of their own, or a listener could name itself after another's id and be sent its calls. */
const ID = /^listener_[\w-]{12}$/;

/** One client's presence in one conversation. */
export class Listener {
  /** When it joined, and when the first listener of its name did. Every server orders listeners by the second. */
  joinedAt = 0;
  seniority = 0;
  /** Its forwards by ticket, until they are acknowledged. Leaving touches only these. */
  readonly deliveries = new ChurningMap<Delivery>();
  /** For replies without a ticket: each call id that it has used, with the ticket of the first use. */
  usedIds: Map<string, string> | undefined;
  /** Replies that came before their calls, by call id. */
  early: Map<string, EarlyReply> | undefined;
  refused: RefusedTool[] = [];
  /** It is away, and a listener that may be the same client in a new process has come since. */
  superseded = false;
  left = false;
  /** It has a person to ask for approvals. */
  approves = false;
  /** Its own rules take an approval from any device. */
  acceptsRemoteApprovals = false;

  constructor(
    readonly conversation: ConversationState,
    /** It changes when its client resumes on another server. */
    public link: Link,
    public tools: ToolSet,
    readonly name: string | undefined,
    readonly watch: boolean,
    /** The client's own number for it, which frames carry. */
    readonly listenerId: number | undefined,
    readonly id = `listener_${nanoid(12)}`,
  ) {}

  get info(): ListenerInfo {
    const { id, name, link } = this;
    const [tools, refused] = [[...this.tools.keys()], [...this.refused]];
    const connected = link.connected && !this.left;
    return { id, conversationId: this.conversation.id, subject: link.subject, name, tools, refused, connected };
  }

  /** Tells the client to stop a call. One that is away hears when it is back. */
  cancel(ticket: string, reason: string): void {
    const { conversation, listenerId, link } = this;
    link.send({ type: "ToolCallCancel", conversationId: conversation.id, listenerId, ticket, reason });
  }

  /** Whether `reference` is its id or its name. */
  is(reference: string): boolean {
    return this.id === reference || (this.name === reference && !ID.test(reference));
  }

  /** Whether it could not be what it is without `permission`. */
  needs(permission: Permission): boolean {
    if (permission === "watch") return this.watch;
    return [...this.tools.values()].some(({ spec }) => permissionFor(spec) === permission);
  }
}
