import { readdir, realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Entries, type Entry, NOTHING } from "./entries.js";
import type { Turn } from "./history.js";
import type { Step } from "./steps.js";

export interface UndoPlan {
  /** Removals from the deepest path up, then additions from the top down. */
  steps: Step[];
  /** The paths that something else has changed, or has added to a folder that the turn made. */
  conflicts: string[];
}

/** Works out an undo of the turn's paths, apart from those in `kept`. */
export async function planUndo(entries: Entries, { changes }: Turn, kept = new Set<string>()): Promise<UndoPlan> {
  const removals: Step[] = [];
  const additions: Step[] = [];
  const conflicts: string[] = [];
  /** Folders that do not exist now, and that this undo will recreate. */
  const remade = new Set<string>();

  const consider = async (real: string, before: Entry, after: string): Promise<string[]> => {
    const folder = dirname(real);
    // If a folder on the way has become a symlink, the path now names something else, perhaps outside the roots.
    const reachable = !remade.has(folder) && (await realpath(folder).catch(() => undefined)) === folder;
    const now = reachable ? await entries.lookByExactName(real) : NOTHING;
    // An entry that the turn deleted and recreated has lost its mode, so it needs restoring even if its contents match.
    const sameMode = before.kind === "none" || !before.ownership || before.ownership.mode === now.ownership?.mode;
    if (now.digest === before.digest && (sameMode || now.digest !== after)) return [];
    if (now.digest !== after || !(reachable || remade.has(folder))) return [real];
    if (now.kind === "folder" && before.kind === "folder") {
      additions.push({ real, from: now, to: before });
      return [];
    }
    const inPlace = now.kind === "file" && before.kind === "file" && sameMode;
    if (now.kind !== "none" && !inPlace) removals.push({ real, from: now, to: NOTHING });
    if (before.kind !== "none") additions.push({ real, from: inPlace ? now : NOTHING, to: before });
    if (before.kind === "folder") remade.add(real);
    if (now.kind !== "folder") return [];
    return (await readdir(real)).map((name) => join(real, name)).filter((inner) => !changes.has(inner));
  };

  for (const [real, { before, after, interleaved }] of [...changes].sort(([a], [b]) => a.length - b.length)) {
    if (kept.has(real)) continue;
    const found = interleaved ? [real] : await consider(real, before, after.digest).catch(() => [real]);
    for (const conflict of found) conflicts.push(conflict);
  }
  return { steps: [...removals.reverse(), ...additions], conflicts };
}

/**
 * Works out an undo that leaves the conflicts as they are, and with them all that it cannot take back without a loss.
 * The result's `conflicts` lists every path that is left.
 */
export async function planPartialUndo(entries: Entries, turn: Turn, conflicts: string[]): Promise<UndoPlan> {
  const kept = new Set<string>();
  for (let found = conflicts; ; ) {
    for (const real of found) {
      kept.add(real);
      // A folder that the turn made stays while anything is in it.
      for (let folder = dirname(real); isMadeFolder(turn, folder); folder = dirname(folder)) kept.add(folder);
    }
    // A file that cannot be moved back stays where it was moved to, since it is nowhere else.
    found = [...turn.changes]
      .filter(([real, { origins }]) => !kept.has(real) && origins.some((origin) => kept.has(origin)))
      .map(([real]) => real);
    if (found.length > 0) continue;
    const plan = await planUndo(entries, turn, kept);
    found = plan.conflicts.filter((real) => !kept.has(real));
    if (found.length === 0) return { steps: plan.steps, conflicts: [...kept] };
  }
}

function isMadeFolder({ changes }: Turn, real: string): boolean {
  const change = changes.get(real);
  return change?.after.kind === "folder" && change.before.kind !== "folder";
}
