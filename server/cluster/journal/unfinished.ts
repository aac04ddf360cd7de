import type { Store } from "../../store/store.js";
import type { Nodes } from "../nodes.js";
import { nodeOf, type OpenRecord } from "./records.js";

/** A turn whose server went away before all its calls had outcomes. Dispatch it again to finish it. */
export interface UnfinishedTurn {
  conversationId: string;
  turnId: string;
  /** The sub-agent that made it, such as `research/fetch`, if one did. */
  childId: string | undefined;
  /** In milliseconds since the epoch. */
  startedAt: number;
  /** Those without an outcome, in order, ready for `dispatchBatch`. `started` ones may have run. */
  calls: { id: string; name: string; args: unknown; started: boolean }[];
}

/** Oldest first. */
export async function unfinishedTurns(store: Store, nodes: Nodes, conversationId?: string): Promise<UnfinishedTurn[]> {
  const entries = await store.list("open", conversationId);
  await nodes.refresh();
  const open = entries.flatMap(({ scope, key, value, holder }) => {
    const { turn, ...record } = value as unknown as OpenRecord;
    return turn && !turn.unlisted && nodes.state(nodeOf(holder)) !== "alive" ? { scope, key, turn, record } : [];
  });
  // A server may die between writing an outcome and removing the open record.
  const ended = await Promise.all(
    open.map(async ({ scope, key }) => Boolean(await store.get({ table: "calls", scope, key }))),
  );
  const left = open.filter((_, i) => !ended[i]);
  left.sort((a, b) => a.turn.position - b.turn.position || a.record.startedAt - b.record.startedAt);
  const turns = new Map<string, UnfinishedTurn>();
  for (const { scope, turn, record } of left) {
    const { turnId, childId, args } = turn;
    const key = JSON.stringify([scope, turnId, childId]);
    const found = turns.get(key) ?? { conversationId: scope, turnId, childId, startedAt: record.startedAt, calls: [] };
    found.calls.push({ id: record.callId, name: record.name, args, started: record.started !== undefined });
    found.startedAt = Math.min(found.startedAt, record.startedAt);
    turns.set(key, found);
  }
  return [...turns.values()].sort((a, b) => a.startedAt - b.startedAt);
}
