import { grantFor, type Prepared } from "../../base/approval.js";
import { type Call, fingerprintOf } from "../hook/call.js";
import { LONG_TTL_MS, type RecordKey, type Store } from "../store/store.js";

const generationKey = (scope: string): RecordKey<"conversations"> => ({ table: "conversations", scope, key: "grants" });

/**
 * A grant is for the grounds on which the person was asked: allowing edits does not answer a later warning about taint,
 * or a rule that singles some of them out.
 */
export async function grantKey(store: Store, call: Call, prepared: Prepared, grounds: string[]): Promise<RecordKey> {
  const scope = call.conversation.id;
  const generation = (await store.get(generationKey(scope))) ?? 0;
  const { key } = grantFor(call.spec.name, call.args, prepared);
  return { table: "grants", scope, key: fingerprintOf([generation, key, grounds]) };
}

/** Ends a conversation's standing grants, by moving on to keys that none of them has. */
export async function revokeGrants(store: Store, conversationId: string): Promise<void> {
  await store.increment(generationKey(conversationId), 1, LONG_TTL_MS);
}
