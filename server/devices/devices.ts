import { smallValue } from "../../base/values.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame } from "../../protocol/frames.js";
import type { Value } from "../../protocol/value.js";
import type { Hook } from "../hook/hook.js";
import type { Listener } from "../hook/listener.js";
import type { Store } from "../store/store.js";
import type { DeviceDesk } from "../transport/device-desk.js";
import type { Session } from "../transport/session.js";
import type { Sessions } from "../transport/sessions.js";
import {
  checkInvitee,
  dismissing,
  type Invitee,
  type InviteOptions,
  invitationFor,
  invitationsIn,
  inviting,
} from "./invitations.js";
import { Joins } from "./joins.js";
import { LastOffers } from "./last-offers.js";
import type { DeviceLetter, Sharing } from "./sharing.js";
import { type DeviceInfo, Standby } from "./standby.js";
import { Summons } from "./summons.js";

interface DeviceParts {
  hook: Pick<Hook, "limits" | "log" | "conversations" | "catalog" | "router" | "registry">;
  store: Store;
  sessions: Sessions;
  sharing: Sharing;
  /** How long a device stays in a conversation that nobody uses. */
  idleMs: number;
}

/** With more of one client's `StandBy` frames waiting for the store, the client is not read until the last is answered. */
const MAX_UNANSWERED = 16;
const DISMISSED = "The server has dismissed this device from the conversation.";

/** Clients that stand by for their subjects, and the invitations that bring them into conversations. */
export class Devices implements DeviceDesk {
  /** The pipeline's `Invitees`. */
  readonly summons: Summons;
  readonly #standby: Standby;
  readonly #joins: Joins;
  readonly #offers: LastOffers;
  readonly #unanswered = new Map<Session, number>();

  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly parts: DeviceParts) {
    const { hook, store, sessions, sharing, idleMs } = parts;
    const { limits, log, conversations, catalog, router, registry } = hook;
    const standby = new Standby(store, sharing, sessions);
    const joins = new Joins({ limits, conversations, sharing, idleMs });
    const offers = new LastOffers(store, sharing, catalog);
    const summons = new Summons({ conversations, sharing, standby, joins, offers, log, idleMs });
    this.summons = summons;
    this.#standby = standby;
    this.#joins = joins;
    this.#offers = offers;

    router.offerAlso((conversation) => summons.absentTools(conversation));
    joins.onLeaving((conversationId) => summons.outdate(conversationId));
    sessions.onChange((session) => joins.socketChanged(session));
    sharing.notes.onChange((conversationId) => this.#notesChanged(conversationId));
    sharing.onLetter((letter) => {
      if (letter.kind === "summon") return summons.answer(letter);
      return letter.kind === "arrived" ? this.#arrived(letter) : this.#closeIdle(letter);
    });
    registry.onChange((listener) => {
      if (!listener.left || listener.admission === "token") return;
      joins.left(listener);
      summons.outdate(listener.conversationId);
    });
  }

  async list(subject: string): Promise<DeviceInfo[]> {
    const found = await this.#standby.whereabouts(subject);
    return found.map(({ name, node, info }) => ({ name, connected: node !== undefined, info }));
  }

  invite(conversationId: string, options: InviteOptions): Promise<void> {
    checkInvitee("invite", options, ["context"]);
    if (this.#closed) throw new ToolferryError("closed", "The server has closed.");
    const { subject, device } = options;
    const context = smallValue("invite: context", options.context);
    return this.#change(conversationId, (noted) => inviting(noted, { subject, device, context }));
  }

  async dismiss(conversationId: string, invitee: Invitee): Promise<void> {
    checkInvitee("dismiss", invitee);
    await this.#change(conversationId, (noted) => dismissing(noted, invitee));
    this.#tellDismissed(conversationId, invitee);
  }

  async forget(conversationId: string): Promise<void> {
    const subjects = new Set<string>();
    await this.#change(conversationId, (noted) => {
      for (const { subject } of invitationsIn(noted)) subjects.add(subject);
      return new Map([...(noted?.keys() ?? [])].map((key) => [key, undefined]));
    });
    for (const subject of subjects) this.#tellDismissed(conversationId, { subject });
  }

  admits(conversationId: string, subject: string, name: string | undefined): boolean {
    return invitationFor(this.parts.sharing.notes.read(conversationId), subject, name) !== undefined;
  }

  async mayAdmit(conversationId: string, subject: string, name: string | undefined): Promise<boolean> {
    return invitationFor(await this.parts.sharing.notes.peek(conversationId), subject, name) !== undefined;
  }

  listened(session: Session, listener: Listener): void {
    this.#joins.listened(session, listener);
    if (listener.admission !== "token") this.#offers.note(listener);
    if (listener.admission === "standby") this.#startSweeping();
  }

  receive(session: Session, frame: ClientFrame<"StandBy" | "StandDown" | "Decline">): void {
    if (frame.type === "Decline") this.#joins.declined(session, frame);
    else if (frame.type === "StandDown") this.#standby.remove(session, frame.name);
    else {
      const saved = this.#standby.add(session, frame.name, smallValue("A device's info", frame.info));
      const unanswered = this.#countUnanswered(session, 1);
      const answered = this.#welcome(session, frame, saved).finally(() => this.#countUnanswered(session, -1));
      if (unanswered > MAX_UNANSWERED) session.connection?.hold(() => answered);
    }
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#timer);
    this.#joins.close();
    this.summons.clear();
  }

  /** Answers a `StandBy` once every server would find the device. While the store is down, this server alone does. */
  async #welcome(
    session: Session,
    frame: ClientFrame<"StandBy">,
    saved: Promise<ToolferryError | undefined>,
  ): Promise<void> {
    const { name, requestId } = frame;
    const { connection } = session;
    const letter = { kind: "arrived", subject: session.subject, name, session: session.id } as const;
    const { sharing } = this.parts;
    const refusal = await saved;
    if (refusal) return connection?.open ? session.refuse(frame, refusal.code, refusal.message) : undefined;
    this.#arrived(letter);
    await sharing.tellAll(letter).catch(() => {});
    if (connection?.open) connection.send({ type: "Done", requestId });
  }

  #countUnanswered(session: Session, by: 1 | -1): number {
    const sum = (this.#unanswered.get(session) ?? 0) + by;
    if (sum > 0) this.#unanswered.set(session, sum);
    else this.#unanswered.delete(session);
    return sum;
  }

  #arrived({ subject, name, session }: DeviceLetter & { kind: "arrived" }): void {
    if (!this.parts.sessions.has(session)) this.#standby.yieldTo(subject, name, session);
    this.summons.arrived(subject);
  }

  /** No server knows of an idle listener, so its device is told. One that misses this is refused when it next listens. */
  #tellDismissed(conversationId: string, { subject, device }: Invitee): void {
    const letter = { kind: "dismissed", conversationId, subject, device } as const;
    this.#closeIdle(letter);
    this.parts.sharing.tellAll(letter).catch(() => {});
  }

  #closeIdle({ conversationId, subject, device }: DeviceLetter & { kind: "dismissed" }): void {
    for (const { session, name } of this.#standby.devicesOf(subject)) {
      if (name !== (device ?? name)) continue;
      session.respond({ type: "ListenerClosed", conversationId, device: name, code: "dismissed", message: DISMISSED });
    }
  }

  async #change(
    conversationId: string,
    changesTo: (noted: ReadonlyMap<string, Value> | undefined) => ReadonlyMap<string, Value | undefined>,
  ): Promise<void> {
    const { notes } = this.parts.sharing;
    await notes.follow(conversationId);
    const changes = changesTo(notes.read(conversationId));
    if (changes.size > 0) await notes.write(conversationId, changes);
  }

  /** Closes this server's listeners whose invitation has gone, and has the conversation's next use summon afresh. */
  #notesChanged(conversationId: string): void {
    const { hook } = this.parts;
    for (const listener of hook.conversations.find(conversationId).listeners) {
      const { peer, admission, name } = listener;
      if (peer.remote || admission === "token" || this.admits(conversationId, peer.subject, name)) continue;
      hook.registry.expel(listener, "dismissed", DISMISSED);
    }
    this.#startSweeping();
    this.summons.notesChanged(conversationId);
  }

  #startSweeping(): void {
    if (this.#closed) return;
    const sweep = (): void => {
      this.summons.sweep();
      this.#joins.sweep();
    };
    this.#timer ??= setInterval(sweep, this.parts.idleMs / 4).unref();
  }
}
