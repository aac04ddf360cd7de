import { fail } from "../../hook/outcomes.js";
import { CANCELLED } from "../../hook/pending.js";
import type { Entry } from "../../store/store.js";
import type { Peering } from "../peering.js";
import { nodeOf, type OpenRecord, type OutcomeRecord, stored } from "./records.js";

/** Cancels the open calls that no live server holds: those of a conversation, or of a sub-agent and all below it. */
export async function callOffUnfinished(peering: Peering, conversationId: string, childId?: string): Promise<void> {
  const entries = await peering.store.list("open", conversationId);
  if (entries.length === 0) return;
  await peering.nodes.refresh();
  const left = entries.filter(({ value, holder }) => {
    const made = (value as unknown as OpenRecord).turn?.childId;
    const within = childId === undefined || made === childId || made?.startsWith(`${childId}/`);
    return within && peering.nodes.state(nodeOf(holder)) !== "alive";
  });
  await Promise.all(left.map((entry) => callOff(peering, entry)));
}

async function callOff({ store, hook }: Peering, { scope, key, value, holder }: Entry): Promise<void> {
  const { callId, name, turn, started, steps } = value as unknown as OpenRecord;
  if (turn && started) {
    // The outcome is written before the open record goes, so that at no moment does a call that may have run look new.
    const outcome = fail({ id: callId, name, ran: "maybe" }, CANCELLED.code, CANCELLED.message);
    const ended = stored({ fingerprint: turn.fingerprint, outcome } satisfies OutcomeRecord);
    await store.swap({ table: "calls", scope, key }, { from: undefined, to: "none", value: ended });
  }
  await store.delete({ table: "open", scope, key }, holder);
  const { listeners } = hook.conversations.find(scope);
  for (const { listener, ticket } of Object.values(steps).flatMap((step) => step.tickets))
    listeners.find(({ id }) => id === listener)?.cancel(ticket, "cancelled");
}
