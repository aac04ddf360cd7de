// A grant is a record in `grants`, found by its key. That table cannot be listed, so `granted` describes each record.

import { randomInt } from "node:crypto";
import type { Prepared } from "../../../base/approval.js";
import { chosenGrants, type KeyedGrant, MAX_GRANTS, missingGrants, usefulGrants } from "../../../base/grants.js";
import type { StandingGrant } from "../../../protocol/approval.js";
import type { OfferedGrants } from "../../hook/authorization.js";
import type { Call } from "../../hook/call.js";
import { fingerprintOf } from "../../hook/fingerprint.js";
import { type RecordKey, restrictionTtlMs, type Store } from "../../store/store.js";

/** A record of `granted`. */
type Listing = { covers: string; generation: number; madeAt: number };

/** The value of a record in `grants`. Version 0.1.0 wrote `true`, and no listing. */
const LISTED = "listed";

const generationKey = (id: string): RecordKey<"conversations"> => ({
  table: "conversations",
  scope: id,
  key: "grants",
});
const grantKey = (scope: string, key: string): RecordKey => ({ table: "grants", scope, key });
const listingKey = (scope: string, key: string): RecordKey => ({ table: "granted", scope, key });

const generationOf = async (store: Store, id: string): Promise<number> =>
  Number((await store.get(generationKey(id))) ?? 0);

/**
 * The grants that a call lacks, or `undefined` if it is covered. A grant is for the grounds on which the person was
 * asked: allowing edits does not answer a later warning about taint, or a rule that singles some of them out.
 */
export async function offerFor(
  store: Store,
  call: Call,
  prepared: Prepared,
  grounds: string[],
): Promise<Exclude<OfferedGrants, string> | undefined> {
  const { id } = call.conversation;
  const generation = await generationOf(store, id);
  const stored = ({ key, covers }: KeyedGrant) => ({ key: fingerprintOf([generation, key, grounds]), covers });
  const described = { name: call.spec.name, args: call.args, prepared };
  const held = new Set<string>();
  const look = async (grant: KeyedGrant): Promise<void> => {
    const { key, covers } = stored(grant);
    const value = await store.get(grantKey(id, key));
    if (value) held.add(grant.key);
    // What an unlisted grant covers cannot be read from its key, and is known only when a call uses it.
    if (value === true) await store.set(listingKey(id, key), { covers, generation, madeAt: 0 });
  };
  await Promise.all(usefulGrants(described).map(look));
  const offer = missingGrants(described, (key) => held.has(key));
  if (!offer) return undefined;
  const { grants, covers, allEdits } = offer;
  return { grants: grants.map(stored), covers, generation, ...(allEdits && { allEdits: stored(allEdits) }) };
}

/** Makes the grants of an offer. They are void if the conversation's grants have been revoked since it was made. */
export async function acceptOffer(store: Store, call: Call, offer: OfferedGrants, allEdits?: boolean): Promise<void> {
  const { id } = call.conversation;
  if (typeof offer === "string") return store.set(grantKey(id, offer), true);
  const { generation } = offer;
  const grants = chosenGrants(offer, allEdits);
  const madeAt = Date.now();
  // The listings are written first, so that no grant is in force unseen.
  await Promise.all(grants.map(({ key, covers }) => store.set(listingKey(id, key), { covers, generation, madeAt })));
  await Promise.all(grants.map(({ key }) => store.set(grantKey(id, key), LISTED)));
  const excess = (await listings(store, id)).slice(0, -MAX_GRANTS);
  await Promise.all(excess.map(({ key }) => deleteGrant(store, id, key)));
}

async function listings(store: Store, id: string): Promise<(Listing & { key: string })[]> {
  const all = (await store.list("granted", id)).map(({ key, value }) => ({ ...(value as Listing), key }));
  return all.sort((a, b) => a.madeAt - b.madeAt || a.covers.localeCompare(b.covers, "en"));
}

/** The grants in force, oldest first. */
export async function listGrants(store: Store, id: string): Promise<StandingGrant[]> {
  const [generation, all] = await Promise.all([generationOf(store, id), listings(store, id)]);
  const current = all.filter((listing) => listing.generation === generation);
  const values = await Promise.all(current.map(({ key }) => store.get(grantKey(id, key))));
  return current.filter((_, index) => values[index]).map(({ key, covers }) => ({ id: key, covers }));
}

/** Resolves with whether the grant was in force. */
export async function revokeGrant(store: Store, id: string, grantId: string): Promise<boolean> {
  if (typeof grantId !== "string") throw new TypeError("revokeGrant takes the id of a grant.");
  const held = (await listGrants(store, id)).some((grant) => grant.id === grantId);
  if (held) await deleteGrant(store, id, grantId);
  return held;
}

async function deleteGrant(store: Store, id: string, key: string): Promise<void> {
  await store.delete(grantKey(id, key));
  await store.delete(listingKey(id, key));
}

/** A durable store may hold grants that were written under a far longer `ttlMs` than it has now. */
const DURABLE_REVOCATION_MS = 100 * 365 * 24 * 3_600_000;

/**
 * Ends a conversation's standing grants, by raising the generation that is part of every grant's key. The generation
 * outlives those grants, and its step is random, so that no later generation can equal an earlier one.
 */
export async function revokeGrants(store: Store, conversationId: string): Promise<void> {
  const ttlMs = store.durable ? DURABLE_REVOCATION_MS : 2 * restrictionTtlMs(store);
  const generation = await store.increment(generationKey(conversationId), randomInt(1, 2 ** 32), ttlMs);
  const ended = (await listings(store, conversationId)).filter((listing) => listing.generation < generation);
  await Promise.all(ended.map(({ key }) => deleteGrant(store, conversationId, key)));
}

/** Deletes the generation too, which is safe only once the store has deleted the grants. */
export function forgetGeneration(store: Store, conversationId: string): Promise<void> {
  return store.delete(generationKey(conversationId));
}
