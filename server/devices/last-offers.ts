import { boundedCache } from "../../base/bounded-cache.js";
import { copyValue } from "../../base/values.js";
import type { Value } from "../../protocol/value.js";
import type { Catalog, ToolSet } from "../hook/catalog.js";
import { fingerprintOf } from "../hook/fingerprint.js";
import type { Listener } from "../hook/listener.js";
import { PERMISSIONS } from "../hook/peer.js";
import { LONG_TTL_MS, type RecordKey, type Store } from "../store/store.js";
import { invitationFor, type OfferNote, offering, offerKey, offersIn } from "./invitations.js";
import type { Sharing } from "./sharing.js";
import { MAX_DEVICES_PER_SUBJECT } from "./standby.js";

/** A note and its definitions are written again at this age, since the definitions expire after 30 days. */
const RENEW_MS = 7 * 24 * 3_600_000;

const definitionsKey = (hash: string): RecordKey => ({ table: "tools", scope: hash, key: "offered" });

/** What each device last offered in a conversation, so that the model's tools stay the same while the device is away. */
export class LastOffers {
  readonly #hashes = new WeakMap<ToolSet, string>();
  /** Thousands of conversations share a few sets. */
  readonly #loaded = boundedCache<string, ToolSet>({ maxEntries: 1000 });
  readonly #written = boundedCache<string, true>({ maxEntries: 10_000, maxAgeMs: 3_600_000 });

  constructor(
    private readonly store: Store,
    private readonly sharing: Sharing,
    private readonly catalog: Catalog,
  ) {}

  /** Notes the tools of an invited listener of this server's. */
  note({ conversationId, name: device, peer: { subject }, tools }: Listener): void {
    const { notes } = this.sharing;
    const noted = notes.read(conversationId);
    if (device === undefined || !invitationFor(noted, subject, device)) return;
    const specs = (): Value => copyValue([...tools.values()].map(({ spec }) => spec));
    const hash = this.#hashes.get(tools) ?? fingerprintOf(specs());
    this.#hashes.set(tools, hash);
    this.#loaded.set(hash, tools);
    const key = offerKey(subject, device);
    const before = noted?.get(key) as OfferNote | undefined;
    if (before?.tools === hash && Date.now() - before.writtenAt < RENEW_MS) return;

    const write = async (): Promise<void> => {
      if (!invitationFor(notes.read(conversationId), subject, device)) return;
      const saved = this.#written.has(hash) || this.store.set(definitionsKey(hash), specs(), LONG_TTL_MS);
      const offer = { subject, device, tools: hash, writtenAt: Date.now() };
      const changes = offering(notes.read(conversationId), offer, MAX_DEVICES_PER_SUBJECT);
      await Promise.all([saved, notes.write(conversationId, changes)]);
      if (saved !== true) this.#written.set(hash, true);
    };
    this.sharing.persist(`${key} ${conversationId}`, write).catch(() => {});
  }

  /** A device that has declined is not expected back. */
  async drop(conversationId: string, subject: string, device: string): Promise<void> {
    const { notes } = this.sharing;
    const key = offerKey(subject, device);
    if (notes.read(conversationId)?.has(key)) await notes.write(conversationId, new Map([[key, undefined]]));
  }

  /** The sets of a conversation's offers, by hash. One that has expired is left out. */
  async load(conversationId: string): Promise<Map<string, ToolSet>> {
    const sets = new Map<string, ToolSet>();
    for (const { tools: hash } of offersIn(this.sharing.notes.read(conversationId))) {
      const tools = this.#loaded.get(hash) ?? this.#declare(await this.store.get(definitionsKey(hash)));
      if (tools) this.#loaded.set(hash, tools);
      if (tools) sets.set(hash, tools);
    }
    return sets;
  }

  cached(hash: string): ToolSet | undefined {
    return this.#loaded.get(hash);
  }

  #declare(specs: Value | undefined): ToolSet | undefined {
    try {
      return Array.isArray(specs) ? this.catalog.declare(specs, PERMISSIONS).tools : undefined;
    } catch {
      // This server has lower limits than the one that took these tools.
      return undefined;
    }
  }
}
