import { deferred } from "../../base/within.js";
import type { ClientFrame } from "../../protocol/frames.js";
import type { Limits } from "../../protocol/limits.js";
import type { Conversations } from "../hook/conversations.js";
import type { Listener } from "../hook/listener.js";
import type { Session } from "../transport/session.js";
import type { Sharing } from "./sharing.js";
import type { Standing } from "./standby.js";

/** How a device answered an `Invite`. `away` is also for one that did not answer in time. */
export type JoinAnswer = "joined" | "declined" | "away";

/** How long the use of a conversation waits for a connected device to join it. The device may still join later. */
export const JOIN_MS = 5000;

interface JoinParts {
  limits: Limits;
  conversations: Conversations;
  sharing: Sharing;
  idleMs: number;
}

/** The listener of a device of this server's. */
interface Joined {
  session: Session;
  summonedAt: number;
  /** It has been sent `Idle`, and has not answered. */
  leaving: boolean;
}

/**
 * Asks this server's devices to join conversations, and to leave those that nobody has summoned them to for `idleMs`.
 * Servers forward calls only for half that time after a summons, so no call meets a listener that is leaving.
 */
export class Joins {
  /** Least recently summoned first. */
  readonly #joined = new Map<Listener, Joined>();
  readonly #asked = new Map<string, { answer: Promise<JoinAnswer>; settle(answer: JoinAnswer): void }>();

  readonly #onLeaving: ((conversationId: string) => void)[] = [];

  constructor(private readonly parts: JoinParts) {}

  /** Calls `handler` when a listener has been asked to leave a conversation. */
  onLeaving(handler: (conversationId: string) => void): void {
    this.#onLeaving.push(handler);
  }

  summon({ session, name }: Standing, conversationId: string, context: unknown): JoinAnswer | Promise<JoinAnswer> {
    const { listeners } = this.parts.conversations.find(conversationId);
    const listener = listeners.find((each) => each.peer === session && each.name === name);
    if (listener && !this.#joined.get(listener)?.leaving) {
      this.#touch(listener, session);
      return this.parts.sharing.published(listener).then(() => "joined");
    }
    const key = keyOf(session, name, conversationId);
    const asked = this.#asked.get(key);
    if (asked) return asked.answer;

    const { promise: answer, resolve } = deferred<JoinAnswer>();
    const settle = (given: JoinAnswer): void => {
      clearTimeout(timer);
      this.#asked.delete(key);
      resolve(given);
    };
    const timer = setTimeout(settle, JOIN_MS, "away");
    this.#asked.set(key, { answer, settle });
    this.#makeRoom(session);
    session.respond({ type: "Invite", conversationId, device: name, context });
    return answer;
  }

  /** A client has listened, or has listened again to say that it is not idle. */
  listened(session: Session, listener: Listener): void {
    this.#touch(listener, session);
    if (listener.name === undefined || this.#asked.size === 0) return;
    const asked = this.#asked.get(keyOf(session, listener.name, listener.conversationId));
    const settle = (): void => asked?.settle("joined");
    if (asked) this.parts.sharing.published(listener).then(settle, settle);
  }

  declined(session: Session, { conversationId, device }: ClientFrame<"Decline">): void {
    this.#asked.get(keyOf(session, device, conversationId))?.settle("declined");
  }

  left(listener: Listener): void {
    this.#joined.delete(listener);
  }

  /** A client's socket has changed, so no answer will come to what it was asked. */
  socketChanged(session: Session): void {
    if (this.#asked.size > 0)
      for (const [key, asked] of this.#asked) if (key.startsWith(`${session.id} `)) asked.settle("away");
    if (!session.connected) return;
    for (const listener of session.listeners.values()) this.#touch(listener, session);
  }

  /** Asks the listeners that have been idle to leave. */
  sweep(): void {
    const since = performance.now() - this.parts.idleMs;
    for (const [listener, joined] of this.#joined) {
      if (listener.peer !== joined.session) this.#joined.delete(listener);
      else if (joined.summonedAt > since) return;
      else this.#askToLeave(listener, joined);
    }
  }

  close(): void {
    for (const asked of this.#asked.values()) asked.settle("away");
    this.#joined.clear();
  }

  #touch(listener: Listener, session: Session): void {
    if (listener.admission !== "standby") return;
    this.#joined.delete(listener);
    this.#joined.set(listener, { session, summonedAt: performance.now(), leaving: false });
  }

  /** A client that nears its limit of listeners leaves its least recently used conversations early. */
  #makeRoom(session: Session): void {
    const most = this.parts.limits.maxListenersPerConnection;
    if (session.listeners.size + this.#asked.size <= most * 0.9) return;
    let wanted = Math.ceil(session.listeners.size - most * 0.8);
    for (const [listener, joined] of this.#joined) {
      if (wanted <= 0) return;
      if (joined.session === session && (joined.leaving || this.#askToLeave(listener, joined))) wanted--;
    }
  }

  #askToLeave(listener: Listener, joined: Joined): boolean {
    const { conversationId, listenerId } = listener;
    const isBusy = listener.deliveries.size > 0 || this.parts.conversations.find(conversationId).calls.size > 0;
    if (isBusy || joined.leaving || !joined.session.connected) return false;
    joined.leaving = true;
    for (const handler of this.#onLeaving) handler(conversationId);
    joined.session.respond({ type: "Idle", conversationId, listenerId });
    return true;
  }
}

const keyOf = (session: Session, name: string, conversationId: string): string =>
  `${session.id} ${JSON.stringify([name, conversationId])}`;
