import { boundedCache } from "../../base/bounded-cache.js";
import type { StandingGrant } from "../../protocol/approval.js";
import type { Feature } from "../../protocol/frames.js";
import type { Value } from "../../protocol/value.js";
import type { ToolSet } from "../hook/catalog.js";
import { fingerprintOf } from "../hook/fingerprint.js";
import type { Admission, Listener } from "../hook/listener.js";
import type { Permission } from "../hook/peer.js";
import type { Entry, RecordKey, Store } from "../store/store.js";
import type { Session } from "../transport/session.js";
import { stored } from "./journal/records.js";

/** Records are written again every quarter of this, so only a dead server's expire. */
export const PRESENCE_TTL_MS = 24 * 3_600_000;

/**
 * In the table `presence`, under `listener/<id>`, held by the server that has its client. Beside it are
 * `node/<id>` for each server that follows the conversation, `homes`, and the settings. This shape is stored: add, never change.
 */
export interface ListenerRecord {
  session: string;
  subject: string;
  can: readonly Permission[];
  usesTickets: boolean;
  handlesApprovals: boolean;
  features?: readonly Feature[] | undefined;
  resumable: boolean;
  /** How long it may resume once its server is found dead. */
  windowMs?: number | undefined;
  connected: boolean;
  /** New with each socket. Whatever was sent before it changed may have been lost. */
  epoch: string;
  name: string | undefined;
  watch: boolean;
  listenerId: number | undefined;
  approves: boolean;
  acceptsRemoteApprovals: boolean;
  /** The key of its definitions in the table `tools`. */
  tools: string;
  info?: Value | undefined;
  grants?: StandingGrant[] | undefined;
  admission?: Admission | undefined;
  joinedAt: number;
  seniority: number;
}

export const presenceKey = (scope: string, key: string): RecordKey => ({ table: "presence", scope, key });

/** The start of the keys of a conversation's `Notes`. */
export const NOTE_PREFIX = "note/";

export function notesIn(entries: readonly Entry[]): Map<string, Value> | undefined {
  const notes = entries.filter(({ key }) => key.startsWith(NOTE_PREFIX));
  return notes.length > 0 ? new Map(notes.map(({ key, value }) => [key.slice(NOTE_PREFIX.length), value])) : undefined;
}

export function listenerRecord(listener: Listener, session: Session, tools: string, noticeMs: number): ListenerRecord {
  const { subject, can, usesTickets, handlesApprovals, connected, epoch } = session;
  const { name, watch, listenerId, approves, acceptsRemoteApprovals, joinedAt, seniority } = listener;
  return {
    session: session.id,
    info: listener.about,
    grants: listener.grants,
    admission: listener.admission,
    features: session.features,
    subject,
    can,
    usesTickets,
    handlesApprovals,
    connected,
    epoch,
    resumable: session.resumption !== undefined,
    windowMs: session.resumption && session.resumption.windowMs + noticeMs,
    name,
    watch,
    listenerId,
    approves,
    acceptsRemoteApprovals,
    tools,
    joinedAt,
    seniority,
  };
}

const specsOf = (tools: ToolSet): object => [...tools.values()].map(({ spec }) => spec);

/** Tool definitions in the store, by content: thousands of listeners share a few sets. */
export class SharedTools {
  readonly #keys = new WeakMap<ToolSet, string>();
  readonly #written = boundedCache<string, true>({ maxEntries: 10_000, maxAgeMs: PRESENCE_TTL_MS / 8 });
  readonly #writing = new Map<string, Promise<void>>();
  readonly #read = boundedCache<string, unknown[]>({ maxEntries: 256 });

  constructor(private readonly store: Store) {}

  keyOf(tools: ToolSet): string {
    const key = this.#keys.get(tools) ?? fingerprintOf(specsOf(tools));
    this.#keys.set(tools, key);
    return key;
  }

  /** The set's key, and its write where one is needed. */
  save(tools: ToolSet): { key: string; saved?: Promise<void> } {
    const key = this.keyOf(tools);
    if (this.#written.get(key)) return { key };
    const saved = this.#writing.get(key) ?? this.#write(key, tools).finally(() => this.#writing.delete(key));
    this.#writing.set(key, saved);
    return { key, saved };
  }

  /** Resolves with nothing if the store has lost the definitions, and their server has yet to write them again. */
  async load(key: string): Promise<unknown[] | undefined> {
    const specs =
      this.#read.get(key) ??
      ((await this.store.get({ table: "tools", scope: key, key: "specs" })) as unknown[] | undefined);
    if (specs) this.#read.set(key, specs);
    return specs;
  }

  /** Makes `save` write every set again, since the store may have lost them. */
  forgetWrites(): void {
    this.#written.clear();
  }

  async #write(key: string, tools: ToolSet): Promise<void> {
    await this.store.set({ table: "tools", scope: key, key: "specs" }, stored(specsOf(tools)), 2 * PRESENCE_TTL_MS);
    this.#written.set(key, true);
  }
}
