import { canonical, smallValue } from "../../base/values.js";
import type { StandingGrant } from "../../protocol/approval.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { Catalog } from "./catalog.js";
import type { Conversations } from "./conversations.js";
import { type Admission, Listener, type ListenerInfo } from "./listener.js";
import { PERMISSIONS, type Peer } from "./peer.js";
import type { Replies } from "./replies.js";
import type { Watchers } from "./watchers.js";

/** Why a listener left. `expired` means that its resume window ran out. */
export type LeaveReason = "closed" | "disconnected" | "expired" | "replaced" | "forbidden" | "shutdown";

const CAUSES: Record<LeaveReason, string> = {
  closed: "The client stopped listening",
  disconnected: "The connection to the client was lost",
  expired: "The connection to the client was lost, and not restored in time,",
  replaced: "The client was restarted",
  forbidden: "The client lost its access",
  shutdown: "The server shut down",
};

export interface RegistryEvents {
  /** A listener has joined the conversation. */
  listenerJoined: { conversationId: string; listener: ListenerInfo };
  /** A listener has gone for good. One inside its resume window has not. */
  listenerLeft: { conversationId: string; listener: ListenerInfo; reason: LeaveReason };
  /** A listener came, went or replaced its tools, so `tools()` may give another answer. */
  toolsChanged: { conversationId: string };
}

export interface Joining {
  tools: readonly unknown[];
  name?: string | undefined;
  watch?: boolean | undefined;
  listenerId?: number | undefined;
  approves?: boolean | undefined;
  info?: unknown;
  grants?: StandingGrant[] | undefined;
  admission?: Admission | undefined;
  /** The identity of a listener that joined on another server. */
  known?: { id: string; joinedAt: number; seniority: number };
  acceptsRemoteApprovals?: boolean | undefined;
}

export type EmitRegistryEvent = <Name extends keyof RegistryEvents>(
  name: Name,
  event: RegistryEvents[Name],
  remote?: boolean,
) => void;

interface RegistryParts {
  conversations: Conversations;
  catalog: Catalog;
  replies: Replies;
  watchers: Watchers;
  emit: EmitRegistryEvent;
}

/** Adds and removes listeners, and applies what their coming and going means for open calls. */
export class ListenerRegistry {
  count = 0;
  readonly #onChange: ((listener: Listener) => void)[] = [];

  constructor(private readonly parts: RegistryParts) {}

  /** Calls `handler` whenever a listener has joined, left or replaced its tools. */
  onChange(handler: (listener: Listener) => void): void {
    this.#onChange.push(handler);
  }

  /**
   * Adds a listener. `accepted` runs before anything is sent to it.
   * @throws ToolferryError
   */
  join(conversationId: string, peer: Peer, joining: Joining, accepted?: (listener: Listener) => void): Listener {
    const { tools, refused } = this.parts.catalog.declare(joining.tools, peer.can);
    const about = smallValue("A listener's info", joining.info);
    const conversation = this.parts.conversations.find(conversationId);
    const listener = new Listener(
      conversationId,
      peer,
      tools,
      joining.name,
      joining.watch ?? false,
      joining.listenerId,
      joining.known?.id,
    );
    listener.refused = refused;
    listener.about = about;
    listener.grants = joining.grants;
    listener.admission = joining.admission ?? "token";
    listener.approves = peer.handlesApprovals && joining.approves === true;
    listener.acceptsRemoteApprovals = peer.handlesApprovals && joining.acceptsRemoteApprovals === true;
    const sameName = conversation.listeners.filter((l) => l.name === listener.name && l.peer.subject === peer.subject);
    const namesake = listener.name === undefined ? undefined : sameName[0];
    const lacking = namesake && PERMISSIONS.find((each) => !peer.can.includes(each) && namesake.needs(each));
    if (lacking) {
      throw new ToolferryError("forbidden", `That name is in use, and taking it needs the "${lacking}" permission.`);
    }

    this.parts.conversations.retain(conversation);
    // A listener takes its namesake's place in the order, so that a restart does not change who runs what.
    const latest = conversation.listeners.reduce((at, other) => Math.max(at, other.joinedAt + 1), Date.now());
    listener.joinedAt = joining.known?.joinedAt ?? latest;
    listener.seniority = joining.known?.seniority ?? namesake?.seniority ?? latest;
    const isSenior = (other: Listener): boolean =>
      other !== namesake && (other.seniority - listener.seniority || (other.id < listener.id ? -1 : 1)) < 0;
    const place = conversation.listeners.findLastIndex(isSenior) + 1;
    conversation.listeners = conversation.listeners.toSpliced(place, 0, listener);
    this.count++;
    if (listener.watch) conversation.watchers++;
    if (listener.acceptsRemoteApprovals) conversation.remoteApprovals++;
    accepted?.(listener);
    this.#announce(listener);
    this.parts.watchers.catchUp(listener);
    this.#ask(listener);

    if (namesake) {
      this.leave(namesake, "replaced");
      namesake.peer.closed?.(namesake, "replaced", `Another listener took the name "${listener.name}".`);
    } else if (tools.size > 0) {
      for (const other of sameName) if (!other.peer.connected) this.#supersede(other);
    }
    this.parts.emit("listenerJoined", { conversationId, listener: listener.info }, listener.peer.remote);
    if (tools.size > 0) this.parts.emit("toolsChanged", { conversationId }, listener.peer.remote);
    return listener;
  }

  /**
   * Replaces a listener's tools. Calls that it has been sent go on.
   * @throws ToolferryError
   */
  setTools(listener: Listener, declarations: readonly unknown[], accepted?: (listener: Listener) => void): void {
    const { tools, refused } = this.parts.catalog.declare(declarations, listener.peer.can);
    const changed = tools !== listener.tools;
    listener.tools = tools;
    listener.refused = refused;
    accepted?.(listener);
    if (!changed || listener.left) return;
    this.#announce(listener);
    this.#ask(listener);
    this.parts.emit("toolsChanged", { conversationId: listener.conversationId }, listener.peer.remote);
  }

  /**
   * Replaces a listener's `info`, as for a restarted client that is now on another branch.
   * @throws ToolferryError
   */
  setInfo(listener: Listener, info: unknown): void {
    const about = smallValue("A listener's info", info);
    if (canonical(about) === canonical(listener.about)) return;
    listener.about = about;
    this.#announce(listener);
  }

  setGrants(listener: Listener, grants: StandingGrant[] | undefined): void {
    if (canonical(grants) === canonical(listener.grants)) return;
    listener.grants = grants;
    this.#announce(listener);
  }

  leave(listener: Listener, reason: LeaveReason): void {
    if (listener.left) return;
    const conversation = this.parts.conversations.find(listener.conversationId);
    listener.left = true;
    conversation.listeners = conversation.listeners.filter((other) => other !== listener);
    this.count--;
    if (listener.watch) conversation.watchers--;
    if (listener.acceptsRemoteApprovals) conversation.remoteApprovals--;
    this.parts.replies.dropEarly(listener);
    const mayMove = reason === "expired" || reason === "replaced";
    for (const delivery of listener.deliveries.values()) {
      if (delivery.state !== "answered") delivery.attempt.lose(delivery, CAUSES[reason], mayMove);
    }
    this.parts.conversations.release(conversation);
    this.#announce(listener);
    this.parts.emit(
      "listenerLeft",
      { conversationId: conversation.id, listener: listener.info, reason },
      listener.peer.remote,
    );
    if (listener.tools.size > 0)
      this.parts.emit("toolsChanged", { conversationId: conversation.id }, listener.peer.remote);
  }

  /** Removes a listener at the application's request. */
  remove(listener: Listener): void {
    this.expel(listener, "removed", "The server has removed this listener from the conversation.");
  }

  /** Removes a listener that may no longer be there, and tells its client why. */
  expel(listener: Listener, code: string, message: string): void {
    this.leave(listener, "forbidden");
    listener.peer.closed?.(listener, code, message);
  }

  #announce(listener: Listener): void {
    for (const handler of this.#onChange) handler(listener);
    this.parts.watchers.presence(listener.conversationId);
  }

  #ask(listener: Listener): void {
    const { questions } = this.parts.conversations.find(listener.conversationId);
    for (const question of questions ?? []) question.offerTo(listener);
  }

  /**
   * Without a name there is no telling a reloaded page from a second window, so the listener that is away keeps
   * the calls that it may have started, and may still resume.
   */
  #supersede(listener: Listener): void {
    listener.superseded = true;
    for (const delivery of listener.deliveries.values()) {
      if (delivery.state !== "answered") delivery.attempt.move(delivery);
    }
  }
}
