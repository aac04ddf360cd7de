import { randomInt } from "node:crypto";
import { grantFor, type Prepared } from "../../../base/approval.js";
import type { Call } from "../../hook/call.js";
import { fingerprintOf } from "../../hook/fingerprint.js";
import { type RecordKey, restrictionTtlMs, type Store } from "../../store/store.js";

const generationKey = (id: string): RecordKey<"conversations"> => ({
  table: "conversations",
  scope: id,
  key: "grants",
});

/**
 * A grant is for the grounds on which the person was asked: allowing edits does not answer a later warning about taint,
 * or a rule that singles some of them out.
 */
export async function grantKey(store: Store, call: Call, prepared: Prepared, grounds: string[]): Promise<RecordKey> {
  const { id } = call.conversation;
  const generation = (await store.get(generationKey(id))) ?? 0;
  const { key } = grantFor(call.spec.name, call.args, prepared);
  return { table: "grants", scope: id, key: fingerprintOf([generation, key, grounds]) };
}

/** A durable store may hold grants that were written under a far longer `ttlMs` than it has now. */
const DURABLE_REVOCATION_MS = 100 * 365 * 24 * 3_600_000;

/**
 * Ends a conversation's standing grants, by raising the generation that is part of every grant's key. The generation
 * outlives those grants, and its step is random, so that no later generation can equal an earlier one.
 */
export async function revokeGrants(store: Store, conversationId: string): Promise<void> {
  const ttlMs = store.durable ? DURABLE_REVOCATION_MS : 2 * restrictionTtlMs(store);
  await store.increment(generationKey(conversationId), randomInt(1, 2 ** 32), ttlMs);
}

/** Deletes the generation too, which is safe only once the store has deleted the grants. */
export function forgetGeneration(store: Store, conversationId: string): Promise<void> {
  return store.delete(generationKey(conversationId));
}
