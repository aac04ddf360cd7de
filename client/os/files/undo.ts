import { readdir, realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import { describeThrown } from "../../../protocol/errors.js";
import { type Entries, type Entry, NOTHING } from "./entries.js";
import type { FileAccess } from "./file-access.js";
import { withFileLock } from "./file-lock.js";
import type { History, Turn } from "./history.js";
import { showPath } from "./refusals.js";

/** What came of an undo. Paths are relative to the root, or absolute outside it. */
export type UndoResult =
  | {
      ok: true;
      conversationId: string;
      turnId: string | undefined;
      /** What was put back or removed. */
      paths: string[];
    }
  | {
      ok: false;
      reason: "nothing_to_undo" | "conflict" | "too_large" | "failed";
      /** The cause, worded for a person. */
      message: string;
      /** The paths that prevented the undo. */
      paths: string[];
    };

interface Step {
  real: string;
  from: Entry;
  to: Entry;
}

const MAX_NAMED = 10;

/** Takes back all of the last turn's changes, or none. */
export function undoLastTurn(files: FileAccess, history: History, conversationId?: string): Promise<UndoResult> {
  const { roots, entries } = files;
  const names = (reals: string[]): string[] => [...new Set(reals)].map((real) => roots.nameOf(real)).sort();
  const listed = (reals: string[]): string => {
    const all = names(reals).map(showPath);
    return all.slice(0, MAX_NAMED).join(", ") + (all.length > MAX_NAMED ? ` and ${all.length - MAX_NAMED} more` : "");
  };
  const refuse = (reason: (UndoResult & { ok: false })["reason"], message: string, reals: string[] = []) =>
    ({ ok: false, reason, message, paths: names(reals) }) as const;

  return withFileLock(roots.folders, async () => {
    const turn = history.last(conversationId);
    if (!turn) return refuse("nothing_to_undo", "There are no file changes to undo.");
    if (turn.lost) return refuse("too_large", `The last turn cannot be undone: ${turn.lost}.`);
    const { steps, conflicts } = await plan(entries, turn);
    if (conflicts.length > 0) {
      return refuse(
        "conflict",
        `Nothing was undone, since something else has changed ${listed(conflicts)}.`,
        conflicts,
      );
    }
    const failure = await apply(entries, steps);
    if (failure) {
      const { real, thrown, stuck } = failure;
      const state = stuck.length > 0 ? `The undo was left half done at ${listed(stuck)}.` : "Nothing was undone.";
      return refuse("failed", `${listed([real])} cannot be restored: ${describeThrown(thrown)} ${state}`, [
        real,
        ...stuck,
      ]);
    }
    history.forget(turn);
    const paths = names(steps.map(({ real }) => real));
    return { ok: true, conversationId: turn.conversationId, turnId: turn.turnId, paths };
  });
}

/** Works out the steps of an undo: removals from the deepest path up, then additions from the top down. */
async function plan(entries: Entries, { changes }: Turn): Promise<{ steps: Step[]; conflicts: string[] }> {
  const removals: Step[] = [];
  const additions: Step[] = [];
  const conflicts: string[] = [];
  /** Folders that do not exist now, and that this undo will recreate. */
  const remade = new Set<string>();

  const consider = async (real: string, before: Entry, after: string): Promise<string[]> => {
    const folder = dirname(real);
    // If a folder on the way has become a symlink, the path now names something else, perhaps outside the roots.
    const reachable = !remade.has(folder) && (await realpath(folder).catch(() => undefined)) === folder;
    const now = reachable ? await entries.look(real) : NOTHING;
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
    const found = interleaved ? [real] : await consider(real, before, after).catch(() => [real]);
    for (const conflict of found) conflicts.push(conflict);
  }
  return { steps: [...removals.reverse(), ...additions], conflicts };
}

/** Runs the steps, and rolls them back if one fails. `stuck` lists the paths at which the rollback failed too. */
async function apply(entries: Entries, steps: Step[]) {
  for (const [index, { real, from, to }] of steps.entries()) {
    try {
      await entries.change(real, from, to);
    } catch (thrown) {
      const stuck: string[] = [];
      for (const done of steps.slice(0, index).reverse()) {
        await entries.change(done.real, done.to, done.from).catch(() => stuck.push(done.real));
      }
      return { real, thrown, stuck };
    }
  }
  return undefined;
}
