import { checkId, checkKeys, checkRange } from "../../base/options.js";
import type { Tool } from "../../protocol/tool.js";
import type { History } from "./files/history.js";
import { type UndoResult, undoLastTurn } from "./files/undo.js";
import { assembleTools, OS_OPTION_KEYS, type OsToolsOptions } from "./os-tools.js";

/** What {@link createWorkspace} takes. */
export interface WorkspaceOptions extends OsToolsOptions {
  /** The memory for undoing, over all turns. A file counts with its size before and after. 128 MB by default. */
  maxUndoBytes?: number;
}

/** The OS tools, with a history of their file changes. */
export interface Workspace {
  /** The same tools as `osTools` gives. */
  readonly tools: Tool[];
  /**
   * Takes back what `edit`, `write` and `delete` did in the last turn that changed anything: all of it, or none if
   * something else has changed one of its files since. Call it again for the turn before. A turn is the calls of one
   * conversation that share a `turnId`, and a call without one is a turn of its own. Shell commands are not undone.
   */
  undo(options?: { /** Look only at this conversation's turns. */ conversationId?: string }): Promise<UndoResult>;
}

const DEFAULT_UNDO_BYTES = 128 * 2 ** 20;

/**
 * The file and shell tools, and a way to undo their file changes turn by turn.
 * @example
 * const workspace = createWorkspace({ root: process.cwd() });
 * await client.listen("c1", { tools: workspace.tools, approve });
 * const undone = await workspace.undo();
 * if (!undone.ok) console.log(undone.message);
 */
export function createWorkspace(options: WorkspaceOptions): Workspace {
  checkKeys("createWorkspace", options, [...OS_OPTION_KEYS, "maxUndoBytes"]);
  const { maxUndoBytes = DEFAULT_UNDO_BYTES, ...toolOptions } = options;
  checkRange("maxUndoBytes", maxUndoBytes, 0);
  const { tools, files } = assembleTools(toolOptions, maxUndoBytes);
  return {
    tools,
    async undo(which = {}) {
      checkKeys("undo", which, ["conversationId"]);
      if (which.conversationId !== undefined) checkId("undo: conversationId", which.conversationId);
      return undoLastTurn(files, files.history as History, which.conversationId);
    },
  };
}
