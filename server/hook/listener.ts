import { nanoid } from "nanoid";
import { ChurningMap } from "../../base/churning-map.js";
import { copyValue } from "../../base/values.js";
import type { StandingGrant } from "../../protocol/approval.js";
import type { ToolResult } from "../../protocol/frames.js";
import type { ToolDeclaration } from "../../protocol/tool.js";
import type { Value } from "../../protocol/value.js";
import { permissionFor, type RefusedTool, type ToolSet } from "./catalog.js";
import type { Delivery } from "./delivery.js";
import type { ListenerFrame, Peer, Permission } from "./peer.js";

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
  /** What its client gave as `info`. It is the client's own word. */
  readonly info?: unknown;
}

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

export interface EarlyReply {
  result: ToolResult;
  release(): void;
}

/** Ids have a form of their own, or a listener could name itself after another's id and be sent its calls. */
const ID = /^listener_[\w-]{12}$/;

export type Admission = "token" | "invitation" | "standby";

/** One client's presence in one conversation. */
export class Listener {
  joinedAt = 0;
  /** When the first listener of this name joined. Every server orders a conversation's listeners by it. */
  seniority = 0;
  /** The listener's forwards by ticket, until they are acknowledged. */
  readonly deliveries = new ChurningMap<Delivery>();
  /** For replies without a ticket: each call id that it has used, with the ticket of the first use. */
  usedIds: Map<string, string> | undefined;
  /** Replies that came before their calls, by call id. */
  early: Map<string, EarlyReply> | undefined;
  refused: RefusedTool[] = [];
  /** Its client is away, and a listener that may be the same client in a new process has joined since. */
  superseded = false;
  left = false;
  /** It has a person to ask for approvals. */
  approves = false;
  /** Its own rules take an approval from any device. */
  acceptsRemoteApprovals = false;

  /** What its client gave as `info`. */
  about: Value | undefined;
  /** Its own standing grants, as it has reported them. */
  grants: StandingGrant[] | undefined;
  /** What lets it be in the conversation. `standby` is an invitation too, for a listener that leaves when it is idle. */
  admission: Admission = "token";

  constructor(
    readonly conversationId: string,
    /** Replaced when the client resumes on another server. */
    public peer: Peer,
    public tools: ToolSet,
    readonly name: string | undefined,
    readonly watch: boolean,
    /** The client's own number for it, which frames carry. */
    readonly listenerId: number | undefined,
    readonly id = `listener_${nanoid(12)}`,
  ) {}

  get info(): ListenerInfo {
    const { id, name, peer } = this;
    const [tools, refused] = [[...this.tools.keys()], [...this.refused]];
    const connected = peer.connected && !this.left;
    const info = { id, conversationId: this.conversationId, subject: peer.subject, name, tools, refused, connected };
    return this.about === undefined ? info : Object.assign(info, { info: copyValue(this.about) });
  }

  /** Tells the client to stop a call. A client that is away hears when it is back. */
  cancel(ticket: string, reason: string): void {
    const { conversationId, listenerId, peer } = this;
    peer.send({ type: "ToolCallCancel", conversationId, listenerId, ticket, reason });
  }

  /** Whether `reference` is its id or its name. */
  is(reference: string): boolean {
    return this.id === reference || (this.name === reference && !ID.test(reference));
  }

  /** Whether the listener's tools, or its watching, require `permission`. */
  needs(permission: Permission): boolean {
    if (permission === "watch") return this.watch;
    return [...this.tools.values()].some(({ spec }) => permissionFor(spec) === permission);
  }
}

export const canApprove = (listener: Listener): boolean => listener.approves && listener.peer.can.includes("answer");
