import { ToolferryError } from "../../protocol/errors.js";
import type { Attempt } from "./attempt.js";
import type { Catalog } from "./catalog.js";
import { ConversationState } from "./conversation-state.js";
import { type Link, Listener, type ListenerInfo, PERMISSIONS } from "./listener.js";
import type { Replies } from "./replies.js";
import type { Router } from "./router.js";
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

export interface RosterEvents {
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
  /** For a listener that another server took first. */
  known?: { id: string; joinedAt: number; seniority: number };
  acceptsRemoteApprovals?: boolean | undefined;
}

interface RosterContext {
  catalog: Catalog;
  router: Router;
  replies: Replies;
  watchers: Watchers;
  emit<Name extends keyof RosterEvents>(name: Name, event: RosterEvents[Name], remote?: boolean): void;
}

/** Who listens to which conversation, and what their coming and going means for open calls. */
export class Roster {
  readonly conversations = new Map<string, ConversationState>();
  listeners = 0;
  /** A listener has come, gone or replaced its tools. */
  changed: ((listener: Listener) => void) | undefined;

  constructor(private readonly context: RosterContext) {}

  /** The conversation's state. One that is new is not in the table until `retain` puts it there. */
  find(conversationId: string): ConversationState {
    return this.conversations.get(conversationId) ?? new ConversationState(conversationId);
  }

  retain(conversation: ConversationState): void {
    if (conversation.idle) this.conversations.set(conversation.id, conversation);
  }

  release(conversation: ConversationState): void {
    if (conversation.idle) this.conversations.delete(conversation.id);
  }

  /**
   * Adds a listener. `accepted` runs before anything is sent to it.
   * @throws ToolferryError
   */
  join(conversationId: string, link: Link, joining: Joining, accepted?: (listener: Listener) => void): Listener {
    const { tools, refused } = this.context.catalog.declare(joining.tools, link.can);
    const conversation = this.find(conversationId);
    const listener = new Listener(
      conversation,
      link,
      tools,
      joining.name,
      joining.watch ?? false,
      joining.listenerId,
      joining.known?.id,
    );
    listener.refused = refused;
    listener.approves = link.handlesApprovals && joining.approves === true;
    listener.acceptsRemoteApprovals = link.handlesApprovals && joining.acceptsRemoteApprovals === true;
    const peers = conversation.listeners.filter((l) => l.name === listener.name && l.link.subject === link.subject);
    const namesake = listener.name === undefined ? undefined : peers[0];
    const lacking = namesake && PERMISSIONS.find((each) => !link.can.includes(each) && namesake.needs(each));
    if (lacking) {
      throw new ToolferryError("forbidden", `That name is in use, and taking it needs the "${lacking}" permission.`);
    }

    this.retain(conversation);
    // It takes its namesake's place in the order, so that a restart does not change who runs what.
    const latest = conversation.listeners.reduce((at, other) => Math.max(at, other.joinedAt + 1), Date.now());
    listener.joinedAt = joining.known?.joinedAt ?? latest;
    listener.seniority = joining.known?.seniority ?? namesake?.seniority ?? latest;
    const isSenior = (other: Listener): boolean =>
      other !== namesake && (other.seniority - listener.seniority || (other.id < listener.id ? -1 : 1)) < 0;
    const place = conversation.listeners.findLastIndex(isSenior) + 1;
    conversation.listeners = conversation.listeners.toSpliced(place, 0, listener);
    this.listeners++;
    if (listener.watch) conversation.watchers++;
    if (listener.acceptsRemoteApprovals) conversation.remoteApprovals++;
    accepted?.(listener);
    this.#announce(listener);
    this.context.watchers.catchUp(listener);
    this.#ask(listener);

    if (namesake) {
      this.leave(namesake, "replaced");
      namesake.link.closed?.(namesake, "replaced", `Another listener took the name "${listener.name}".`);
    } else if (tools.size > 0) {
      for (const peer of peers) if (!peer.link.connected) this.#supersede(peer);
    }
    this.context.emit("listenerJoined", { conversationId, listener: listener.info }, listener.link.remote);
    if (tools.size > 0) this.context.emit("toolsChanged", { conversationId }, listener.link.remote);
    return listener;
  }

  /**
   * Replaces a listener's tools. Calls that it has been sent go on.
   * @throws ToolferryError
   */
  setTools(listener: Listener, declarations: readonly unknown[], accepted?: (listener: Listener) => void): void {
    const { tools, refused } = this.context.catalog.declare(declarations, listener.link.can);
    const changed = tools !== listener.tools;
    listener.tools = tools;
    listener.refused = refused;
    accepted?.(listener);
    if (!changed || listener.left) return;
    this.#announce(listener);
    this.#ask(listener);
    this.context.emit("toolsChanged", { conversationId: listener.conversation.id }, listener.link.remote);
  }

  leave(listener: Listener, reason: LeaveReason): void {
    if (listener.left) return;
    const { conversation } = listener;
    listener.left = true;
    conversation.listeners = conversation.listeners.filter((other) => other !== listener);
    this.listeners--;
    if (listener.watch) conversation.watchers--;
    if (listener.acceptsRemoteApprovals) conversation.remoteApprovals--;
    this.context.replies.dropEarly(listener);
    const mayMove = reason === "expired" || reason === "replaced";
    for (const delivery of listener.deliveries.values()) {
      if (delivery.state !== "answered") delivery.attempt.lose(delivery, CAUSES[reason], mayMove);
    }
    this.release(conversation);
    this.#announce(listener);
    this.context.emit(
      "listenerLeft",
      { conversationId: conversation.id, listener: listener.info, reason },
      listener.link.remote,
    );
    if (listener.tools.size > 0)
      this.context.emit("toolsChanged", { conversationId: conversation.id }, listener.link.remote);
  }

  #announce(listener: Listener): void {
    this.changed?.(listener);
    this.context.watchers.presence(listener.conversation);
  }

  #ask(listener: Listener): void {
    const questions: Iterable<Attempt> = listener.conversation.questions ?? [];
    for (const question of questions) question.offerTo(listener);
  }

  /**
   * Without a name there is no telling a reloaded page from a second window, so the one that is away keeps the
   * calls that only it can account for, and may still resume.
   */
  #supersede(listener: Listener): void {
    listener.superseded = true;
    for (const delivery of listener.deliveries.values()) {
      if (delivery.state !== "answered") delivery.attempt.move(delivery);
    }
  }
}
