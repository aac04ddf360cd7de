import { dirname } from "node:path";
import type { ToolContext } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import type { MadeChange } from "./change-log.js";
import { FOLDER, missingFolders, NOTHING } from "./entries.js";
import type { FileAccess } from "./file-access.js";
import { checkNotCancelled, explainFailure, showPath } from "./refusals.js";
import { applySteps, type StepFailure } from "./steps.js";

/**
 * Makes all of the changes in order, with the folders that they need, or makes none. The caller holds the locks.
 * @param atOnce makes every change in one step, or resolves to false if it has made none
 */
export async function commit(
  files: FileAccess,
  changes: readonly MadeChange[],
  context: ToolContext,
  atOnce?: () => Promise<boolean>,
): Promise<void> {
  checkNotCancelled(context);
  const { entries } = files;
  const folders: MadeChange[] = [];
  const planned = new Set(changes.filter(({ to }) => to.kind === "folder").map(({ real }) => real));
  let failure: StepFailure | undefined;
  for (const step of changes) {
    if (failure || step.from.kind !== "none" || planned.has(dirname(step.real))) continue;
    try {
      for (const real of await missingFolders(step.real)) {
        if (await entries.makeFolder(real)) folders.push({ real, from: NOTHING, to: FOLDER });
      }
    } catch (thrown) {
      failure = { step, thrown, stuck: [] };
    }
  }
  if (!failure && !(await atOnce?.())) failure = await applySteps(entries, changes);
  const log = files.log.writerFor(context);
  if (!failure) return log([...folders, ...changes]);

  // A folder stays if another call has put a file in it meanwhile.
  for (const { real } of folders.reverse()) await entries.change(real, FOLDER, NOTHING).catch(() => {});
  await log(failure.stuck);
  throw describeFailure(files, failure, changes.length);
}

function describeFailure({ roots }: FileAccess, { step, thrown, stuck }: StepFailure, count: number): ToolError {
  const verb = step.from.kind === "none" ? "created" : step.to.kind === "none" ? "deleted" : "changed";
  const failure = explainFailure(thrown, roots.nameOf(step.real), verb);
  if (count === 1) return failure;
  const names = stuck.map(({ real }) => showPath(roots.nameOf(real))).join(", ");
  const state = names ? `These were changed, and could not be put back: ${names}.` : "No file was changed.";
  return new ToolError(`${failure.message} ${state}`, { category: failure.details.category });
}
