import { grantFor, type Prepared } from "../../../base/approval.js";
import type { Call } from "../../hook/call.js";
import { fingerprintOf } from "../../hook/fingerprint.js";
import { LONG_TTL_MS, type RecordKey, type Store } from "../../store/store.js";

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

/** Ends a conversation's standing grants, by raising the generation that is part of every grant's key. */
export async function revokeGrants(store: Store, conversationId: string): Promise<void> {
  await store.increment(generationKey(conversationId), 1, LONG_TTL_MS);
}
