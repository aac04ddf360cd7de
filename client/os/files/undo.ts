import { describeThrown } from "../../../protocol/errors.js";
import type { FileAccess } from "./file-access.js";
import { withFileLock } from "./file-lock.js";
import type { History, Turn } from "./history.js";
import { showPath } from "./refusals.js";
import { applySteps, type Step } from "./steps.js";
import { planPartialUndo, planUndo } from "./undo-plan.js";

/** What {@link Workspace.undo} takes. */
export interface UndoOptions {
  /** Look only at this conversation's turns. */
  conversationId?: string;
  /**
   * What to do with a turn that cannot be undone whole. `refuse`, the default, leaves it as the last turn. `skip` forgets
   * it and changes nothing. `partial` undoes the files that are free of conflict, and forgets the rest.
   */
  ifStuck?: "refuse" | "skip" | "partial";
}

/** What came of an undo. Paths are relative to the root, or absolute outside it. */
export type UndoResult =
  | {
      ok: true;
      conversationId: string;
      turnId: string | undefined;
      /** What was put back or removed. */
      paths: string[];
      /** Set if the turn was stuck, and `ifStuck` let it go: why, and the paths that stay as they are. */
      skipped?: { reason: "conflict" | "too_large" | "failed"; paths: string[] };
    }
  | {
      ok: false;
      reason: "nothing_to_undo" | "conflict" | "too_large" | "failed";
      /** The cause, worded for a person. */
      message: string;
      /** The paths that prevented the undo. */
      paths: string[];
    };

const MAX_NAMED = 10;

/**
 * Takes back the last turn's changes.
 * @param undone is told of the turn, and of the real paths that were put back
 */
export function undoLastTurn(
  files: FileAccess,
  history: History,
  { conversationId, ifStuck = "refuse" }: UndoOptions,
  undone: (turn: Turn, reals: ReadonlySet<string>) => void,
): Promise<UndoResult> {
  const { roots, entries } = files;
  const names = (reals: string[]): string[] => [...new Set(reals)].map((real) => roots.nameOf(real)).sort();
  const listed = (reals: string[]): string => {
    const all = names(reals).map(showPath);
    return all.slice(0, MAX_NAMED).join(", ") + (all.length > MAX_NAMED ? ` and ${all.length - MAX_NAMED} more` : "");
  };
  const refuse = (reason: (UndoResult & { ok: false })["reason"], message: string, reals: string[] = []) =>
    ({ ok: false, reason, message, paths: names(reals) }) as const;

  function finish(
    turn: Turn,
    steps: Step[],
    reason?: "conflict" | "too_large" | "failed",
    left: string[] = [],
  ): UndoResult {
    const reals = steps.map(({ real }) => real);
    undone(turn, new Set(reals));
    history.forget(turn);
    const skipped = reason && { skipped: { reason, paths: names(left) } };
    return { ok: true, conversationId: turn.conversationId, turnId: turn.turnId, paths: names(reals), ...skipped };
  }

  return withFileLock(roots.folders, async () => {
    const turn = history.last(conversationId);
    if (!turn) return refuse("nothing_to_undo", "There are no file changes to undo.");
    if (turn.lost) {
      if (ifStuck !== "refuse") return finish(turn, [], "too_large");
      return refuse("too_large", `The last turn cannot be undone: ${turn.lost}.`);
    }
    const skip = (reason: "conflict" | "failed") => finish(turn, [], reason, [...turn.changes.keys()]);
    let { steps, conflicts } = await planUndo(entries, turn);
    if (conflicts.length > 0) {
      if (ifStuck === "skip") return skip("conflict");
      if (ifStuck === "refuse") {
        return refuse(
          "conflict",
          `Nothing was undone, since something else has changed ${listed(conflicts)}.`,
          conflicts,
        );
      }
      ({ steps, conflicts } = await planPartialUndo(entries, turn, conflicts));
    }
    const failure = await applySteps(entries, steps);
    if (!failure) return finish(turn, steps, conflicts.length > 0 ? "conflict" : undefined, conflicts);
    const { real } = failure.step;
    const stuck = failure.stuck.map((step) => step.real);
    if (ifStuck === "skip" && stuck.length === 0) return skip("failed");
    const state = stuck.length > 0 ? `The undo was left half done at ${listed(stuck)}.` : "Nothing was undone.";
    return refuse("failed", `${listed([real])} cannot be restored: ${describeThrown(failure.thrown)} ${state}`, [
      real,
      ...stuck,
    ]);
  });
}
