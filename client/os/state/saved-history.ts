import { randomUUID } from "node:crypto";
import type { Change, SavedHistory, Turn } from "../files/history.js";
import type { CacheFile } from "./cache-file.js";

/** `paths` counts the turn's changes, each of which is a record of its own. */
type TurnRecord = Omit<Turn, "changes" | "bytes"> & { paths: number };

const INCOMPLETE = "not all of it was kept in the state folder";

/** The undo history of one workspace. A turn's key is `[root, id]`, and a change's is `[root, id, path]`. */
export function savedHistory(file: CacheFile, root: string): SavedHistory {
  const ids = new WeakMap<Turn, string>();
  const idOf = (turn: Turn): string => {
    const id = ids.get(turn) ?? randomUUID();
    ids.set(turn, id);
    return id;
  };

  const loadTurn = (id: string, reals: string[]): Turn[] => {
    const record = file.get([root, id]) as TurnRecord | undefined;
    const changes = new Map<string, Change>();
    for (const real of record ? reals : []) {
      const change = file.get([root, id, real]) as Change | undefined;
      if (change) changes.set(real, change);
    }
    const whole = record?.paths === changes.size && !record.lost;
    if (!whole) for (const real of reals) file.delete([root, id, real]);
    if (!record) return [];
    const { paths: _paths, ...fields } = record;
    const turn: Turn = { ...fields, changes: whole ? changes : new Map(), bytes: 0 };
    if (!whole) turn.lost ??= INCOMPLETE;
    for (const { bytes } of turn.changes.values()) turn.bytes += bytes;
    ids.set(turn, id);
    return [turn];
  };

  return {
    load() {
      // Each turn's paths, with the turns in the order of their latest changes.
      const turns = new Map<string, string[]>();
      for (const [keyRoot, id = "", real] of file.keys()) {
        if (keyRoot !== root) continue;
        const reals = turns.get(id) ?? [];
        if (real !== undefined) reals.push(real);
        turns.delete(id);
        turns.set(id, reals);
      }
      return [...turns].flatMap(([id, reals]) => loadTurn(id, reals));
    },
    changed(turn, real) {
      const { changes, bytes: _bytes, ...fields } = turn;
      // The turn goes first. If its change then fails to be written, the count shows that the turn is not whole.
      file.set([root, idOf(turn)], { ...fields, paths: changes.size } satisfies TurnRecord);
      if (changes.has(real)) file.set([root, idOf(turn), real], changes.get(real));
    },
    losing(turn) {
      for (const real of turn.changes.keys()) file.delete([root, idOf(turn), real]);
    },
    forgot(turn) {
      file.delete([root, idOf(turn)]);
    },
  };
}
