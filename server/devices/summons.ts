import { errorFields, type Logger } from "../../base/log.js";
import { canonical } from "../../base/values.js";
import type { ToolSet } from "../hook/catalog.js";
import type { ConversationState, Conversations } from "../hook/conversations.js";
import type { Listener } from "../hook/listener.js";
import type { Invitees } from "../pipeline/absence.js";
import { invitationFor, invitationsIn, offerKey, offersIn } from "./invitations.js";
import { JOIN_MS, type JoinAnswer, type Joins } from "./joins.js";
import type { LastOffers } from "./last-offers.js";
import type { DeviceLetter, Sharing } from "./sharing.js";
import type { Standby, Whereabouts } from "./standby.js";

interface SummonsParts {
  conversations: Conversations;
  sharing: Sharing;
  standby: Standby;
  joins: Joins;
  offers: LastOffers;
  log: Logger;
  idleMs: number;
}

/** A conversation with invitations that this server has used lately. */
interface InUse {
  /** Until then its devices stay, without being summoned again. */
  goodUntil: number;
  /** The latest summons, while it is under way, and the `version` that it began with. */
  round: { done: Promise<void>; version: number } | undefined;
  /** Counts the changes that call for a new summons. */
  version: number;
  /** The invitations that the last summons went by, as canonical JSON. */
  invitations: string;
  subjects: string[];
  /** The devices that have declined, each with the time at which it was asked. */
  declined: Map<string, number>;
  sets: ReadonlyMap<string, ToolSet>;
}

/** Brings a conversation's invited devices into it when this server uses it, on whichever server they stand by. */
export class Summons implements Invitees {
  readonly #inUse = new Map<string, InUse>();
  /** The conversations of `#inUse`, by invited subject. */
  readonly #bySubject = new Map<string, Set<string>>();
  /** How many `waitForListener`s each conversation has. */
  readonly #awaited = new Map<string, number>();

  constructor(private readonly parts: SummonsParts) {}

  summon(conversationId: string): Promise<void> | undefined {
    if (!this.parts.sharing.notes.read(conversationId)) return undefined;
    const use = this.#use(conversationId);
    if (use.goodUntil > performance.now()) return undefined;
    // A summons that began before a device was invited, or arrived, would not bring that device.
    return use.round?.version === use.version ? use.round.done : this.#startRound(conversationId, use);
  }

  /** Summons now, and again whenever a device arrives or is invited, until the function that this returns is called. */
  keep(conversationId: string): () => void {
    const count = (by: number): void => {
      const sum = (this.#awaited.get(conversationId) ?? 0) + by;
      if (sum > 0) this.#awaited.set(conversationId, sum);
      else this.#awaited.delete(conversationId);
    };
    count(1);
    void this.summon(conversationId);
    return () => count(-1);
  }

  subjectsOf(conversationId: string): string[] {
    return [...new Set(invitationsIn(this.parts.sharing.notes.read(conversationId)).map(({ subject }) => subject))];
  }

  expectsStranger(conversationId: string): boolean {
    const noted = this.parts.sharing.notes.read(conversationId);
    const { listeners } = this.parts.conversations.find(conversationId);
    return invitationsIn(noted).some(({ subject, device }) => {
      if (device === undefined || listeners.some((listener) => isDevice(listener, subject, device))) return false;
      const key = offerKey(subject, device);
      return !noted?.has(key) && !this.#inUse.get(conversationId)?.declined.has(key);
    });
  }

  /** What the invited devices that are not in the conversation last offered. */
  absentTools({ id, listeners }: ConversationState): ToolSet[] {
    const { sharing, offers } = this.parts;
    return offersIn(sharing.notes.read(id)).flatMap(({ subject, device, tools: hash }) => {
      if (listeners.some((listener) => isDevice(listener, subject, device))) return [];
      return this.#inUse.get(id)?.sets.get(hash) ?? offers.cached(hash) ?? [];
    });
  }

  /** The conversation's last summons no longer says who can be there. */
  outdate(conversationId: string): void {
    const use = this.#inUse.get(conversationId);
    if (use) use.goodUntil = 0;
    if (use) use.version++;
    // Later, because the hook may be in the middle of a change. A summons that is under way repeats itself at its end.
    const again = (): void => void (this.#inUse.get(conversationId)?.round ?? this.summon(conversationId));
    if (this.#isBusy(conversationId)) queueMicrotask(again);
  }

  notesChanged(conversationId: string): void {
    const use = this.#inUse.get(conversationId);
    if (!use || use.invitations !== this.#invitations(conversationId)) this.outdate(conversationId);
  }

  arrived(subject: string): void {
    for (const conversationId of this.#bySubject.get(subject) ?? []) this.outdate(conversationId);
  }

  /** Keeps the devices in the conversations that have calls open, and forgets the conversations that are out of use. */
  sweep(): void {
    const now = performance.now();
    for (const [conversationId, use] of this.#inUse) {
      if (use.round) continue;
      // Renewed early and in the background, so that the summons is good whenever such a call is forwarded.
      if (this.#isBusy(conversationId)) void this.#startRound(conversationId, use);
      else if (use.goodUntil <= now) {
        this.#index(conversationId, use, []);
        this.#inUse.delete(conversationId);
      }
    }
  }

  clear(): void {
    this.#inUse.clear();
    this.#bySubject.clear();
  }

  #isBusy(conversationId: string): boolean {
    return this.#awaited.has(conversationId) || this.parts.conversations.find(conversationId).calls.size > 0;
  }

  #invitations(conversationId: string): string {
    const noted = [...(this.parts.sharing.notes.read(conversationId) ?? [])];
    return canonical(Object.fromEntries(noted.filter(([key]) => key.startsWith("invitation/"))));
  }

  #use(conversationId: string): InUse {
    let use = this.#inUse.get(conversationId);
    if (!use) {
      use = {
        goodUntil: 0,
        round: undefined,
        version: 0,
        invitations: "",
        subjects: [],
        declined: new Map(),
        sets: new Map(),
      };
      this.#inUse.set(conversationId, use);
    }
    return use;
  }

  #index(conversationId: string, use: InUse, subjects: string[]): void {
    for (const subject of use.subjects) {
      const ids = this.#bySubject.get(subject);
      if (ids?.delete(conversationId) && ids.size === 0) this.#bySubject.delete(subject);
    }
    use.subjects = subjects;
    for (const subject of subjects)
      this.#bySubject.set(subject, (this.#bySubject.get(subject) ?? new Set<string>()).add(conversationId));
  }

  #startRound(conversationId: string, use: InUse): Promise<void> {
    const { version } = use;
    const done: Promise<void> = this.#round(conversationId, use).then(() => {
      if (use.round?.done !== done) return;
      use.round = undefined;
      if (version !== use.version && this.#isBusy(conversationId)) void this.summon(conversationId);
    });
    use.round = { done, version };
    return done;
  }

  /** Never rejects. If the store is down the conversation goes on with the listeners that it has, and tries again next time. */
  async #round(conversationId: string, use: InUse): Promise<void> {
    const { offers, log, idleMs } = this.parts;
    const { version } = use;
    const startedAt = performance.now();
    use.invitations = this.#invitations(conversationId);
    this.#index(conversationId, use, this.subjectsOf(conversationId));
    try {
      await Promise.all(use.subjects.map((subject) => this.#summonDevicesOf(subject, conversationId, use, startedAt)));
      use.sets = await offers.load(conversationId);
      if (version === use.version) use.goodUntil = startedAt + idleMs / 2;
    } catch (error) {
      log.error({ conversationId, ...errorFields(error) }, "a conversation's devices could not be summoned");
    }
  }

  async #summonDevicesOf(subject: string, conversationId: string, use: InUse, now: number): Promise<void> {
    const { sharing, standby, offers, idleMs } = this.parts;
    const summonOne = async ({ name, node }: Whereabouts): Promise<void> => {
      const invitation = invitationFor(sharing.notes.read(conversationId), subject, name);
      const key = offerKey(subject, name);
      const declinedLately = use.goodUntil > 0 && now < (use.declined.get(key) ?? -Infinity) + idleMs / 2;
      if (!invitation || node === undefined || declinedLately) return;
      const letter = { kind: "summon", conversationId, subject, name, context: invitation.context } as const;
      const answer = await (node === sharing.node ? this.answer(letter) : sharing.ask(node, letter, JOIN_MS + 1000));
      if (answer !== "declined") return void use.declined.delete(key);
      use.declined.set(key, now);
      await offers.drop(conversationId, subject, name);
    };
    await Promise.all((await standby.whereabouts(subject)).map(summonOne));
  }

  /** Summons a device that stands by on this server. */
  answer({
    conversationId,
    subject,
    name,
    context,
  }: DeviceLetter & { kind: "summon" }): JoinAnswer | Promise<JoinAnswer> {
    const device = this.parts.standby.find(subject, name);
    return device ? this.parts.joins.summon(device, conversationId, context) : "away";
  }
}

const isDevice = (listener: Listener, subject: string, device: string): boolean =>
  listener.name === device && listener.peer.subject === subject;
