import { nanoid } from "nanoid";
import { errorFields } from "../../base/log.js";
import type { PolicySource } from "../pipeline/policy/policy.js";
import type { Settings } from "../pipeline/settings.js";
import type { ToolFilter } from "../pipeline/tool-filter.js";
import { type Entry, restrictionTtlMs } from "../store/store.js";
import { stored } from "./journal/records.js";
import type { Peering } from "./peering.js";
import { presenceKey } from "./presence.js";
import {
  CLOSED,
  recordOf,
  SETTING_KINDS,
  type Setting,
  type SettingKind,
  type SettingRecord,
} from "./setting-records.js";

/** A record that is read at this age is written again, so that it lasts for as long as its conversation is used. */
const RENEW_MS = 24 * 3_600_000;

const METHODS = { policy: "setPolicy", offer: "setOffer" } as const;

/** One setting of one conversation, as this server has it. Every change makes a new one of these. */
interface Held {
  record: SettingRecord;
  /** The record's holder. */
  version: string;
  /** Set on this server, which therefore has the application's own object or function. */
  own: boolean;
  /** Until the store has it. A `restore` only fills in for a record that was lost, and overwrites nothing. */
  unwritten?: { as: "change" | "restore"; replaces: string | undefined } | undefined;
}

interface SharedSettingsParts extends Peering {
  settings: Settings;
  /** Has a setting written and announced, however long the store is away. */
  share(conversationId: string, kind: SettingKind): void;
  /** A setting of this conversation has been taken from the store. */
  learnt(conversationId: string): void;
}

const idOf = (conversationId: string, kind: SettingKind): string => `${kind} ${conversationId}`;

/**
 * Keeps conversations' policies and offers in step with the store. They lie among a conversation's presence records, so
 * they are read when it is followed and when it changes, and never for a call.
 */
export class SharedSettings {
  readonly #held = new Map<string, Held>();
  readonly #writes = new Set<Promise<void>>();

  constructor(private readonly parts: SharedSettingsParts) {}

  /** Resolves when the writes that are under way have ended. Returns nothing if there are none. */
  get written(): Promise<unknown> | undefined {
    return this.#writes.size > 0 ? Promise.allSettled(this.#writes) : undefined;
  }

  /** The application has changed a setting on this server. No reading undoes that before `write` has stored it. */
  changed(conversationId: string, kind: SettingKind, setting: Setting): void {
    const before = this.#held.get(idOf(conversationId, kind));
    const record = recordOf(kind, setting);
    if (record.functions && record.functions !== before?.record.functions) {
      const message = `${METHODS[kind]} was given a function, which cannot be shared: other servers, and this one after a restart, are stricter until it is set there too`;
      this.parts.hook.log.warn({ conversationId }, message);
    }
    const unwritten = { as: "change", replaces: before?.version } as const;
    this.#held.set(idOf(conversationId, kind), { record, version: nanoid(12), own: true, unwritten });
  }

  /** Stores a setting as it now is, unless the store has it. */
  write(conversationId: string, kind: SettingKind): Promise<void> {
    const writing = this.#write(conversationId, kind).finally(() => this.#writes.delete(writing));
    this.#writes.add(writing);
    return writing;
  }

  /** Call this as a reading of the conversation's presence begins, and give what it returns the entries. */
  beginReading(conversationId: string): (entries: readonly Entry[]) => void {
    const before = SETTING_KINDS.map((kind) => this.#held.get(idOf(conversationId, kind)));
    return (entries) => {
      for (const [i, kind] of SETTING_KINDS.entries()) {
        const held = this.#held.get(idOf(conversationId, kind));
        // The reading may be older than a change made here. Another follows when that is written.
        if (held !== before[i] || held?.unwritten) continue;
        const entry = entries.find(({ key }) => key === kind);
        if (entry) this.#take(conversationId, kind, entry, held);
        else if (held) this.#restore(conversationId, kind, held);
      }
    };
  }

  /** This server no longer follows the conversation, and will read what it has learnt of it again. */
  unfollowed(conversationId: string): void {
    for (const kind of SETTING_KINDS) {
      const held = this.#held.get(idOf(conversationId, kind));
      if (held && !held.own && !held.unwritten) this.#drop(conversationId, kind);
    }
  }

  /** Another server has forgotten the conversation. */
  forgotten(conversationId: string): void {
    for (const kind of SETTING_KINDS) this.#drop(conversationId, kind);
  }

  /** Deletes the records which say that a setting was cleared, once no server holds the setting. */
  async eraseCleared(conversationId: string): Promise<void> {
    const { store } = this.parts;
    const cleared = (await store.list("presence", conversationId)).filter(
      ({ key, value }) => Object.hasOwn(METHODS, key) && !(value as unknown as SettingRecord).value,
    );
    await Promise.all(cleared.map(({ key, holder }) => store.delete(presenceKey(conversationId, key), holder)));
  }

  clear(): void {
    this.#held.clear();
  }

  async #write(conversationId: string, kind: SettingKind): Promise<void> {
    const id = idOf(conversationId, kind);
    for (let held = this.#held.get(id); held?.unwritten; held = this.#held.get(id)) {
      const { record, version, unwritten } = held;
      const found = await this.#swap(conversationId, kind, unwritten.replaces, version, record);
      if (found !== true && unwritten.as === "change") unwritten.replaces = found?.holder;
      else if (this.#held.get(id) === held) this.#held.set(id, { ...held, unwritten: undefined });
    }
  }

  #swap(conversationId: string, kind: SettingKind, from: string | undefined, to: string, record: SettingRecord) {
    const { store } = this.parts;
    const swap = { from, to, value: stored(record), ttlMs: restrictionTtlMs(store) };
    return store.swap(presenceKey(conversationId, kind), swap);
  }

  #take(
    conversationId: string,
    kind: SettingKind,
    { value, holder: version = "" }: Entry,
    held: Held | undefined,
  ): void {
    const record = value as unknown as SettingRecord;
    if (!record.value) {
      if (!held) return;
      this.#drop(conversationId, kind);
      return void (held.version !== version && this.parts.learnt(conversationId));
    }
    if (Date.now() - record.at > RENEW_MS) {
      // A renewal that fails is made again at the next reading.
      this.#swap(conversationId, kind, version, version, { ...record, at: Date.now() }).catch(() => {});
    }
    if (held?.version === version) return;
    // An application that sets the same function on every server has it on every server.
    const own = held?.own === true && record.functions !== undefined && record.functions === held.record.functions;
    if (!own) this.#apply(conversationId, kind, record);
    this.#held.set(idOf(conversationId, kind), { record, version, own });
    if (!own) this.parts.learnt(conversationId);
  }

  #apply(conversationId: string, kind: SettingKind, { value, functions }: SettingRecord): void {
    const { log } = this.parts.hook;
    try {
      this.#set(conversationId, kind, value);
    } catch (error) {
      // A later release may have written options that this one does not know.
      log.warn(
        { conversationId, ...errorFields(error) },
        `a stored ${kind} cannot be applied, so every call is refused`,
      );
      this.#set(conversationId, kind, CLOSED[kind]);
    }
    if (functions)
      log.warn({ conversationId }, `${METHODS[kind]} was given a function elsewhere, so this server is stricter`);
  }

  /** A record that is missing was lost, since clearing a setting leaves one. Losing it must not loosen anything. */
  #restore(conversationId: string, kind: SettingKind, held: Held): void {
    const id = idOf(conversationId, kind);
    if (!held.record.value) return void this.#held.delete(id);
    this.#held.set(id, { ...held, unwritten: { as: "restore", replaces: undefined } });
    this.parts.share(conversationId, kind);
  }

  #drop(conversationId: string, kind: SettingKind): void {
    if (this.#held.delete(idOf(conversationId, kind))) this.#set(conversationId, kind, undefined);
  }

  #set(conversationId: string, kind: SettingKind, setting: Setting): void {
    this.parts.settings.change(conversationId, (level) =>
      kind === "policy" ? level.setPolicy(setting as PolicySource) : level.setFilter(setting as ToolFilter),
    );
  }
}
