import { Emitter } from "../../base/emitter.js";
import { checkChoice, checkId, checkKeys, checkRange } from "../../base/options.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { Tool } from "../../protocol/tool.js";
import { changeOf, type WorkspaceChange } from "./files/file-changes.js";
import type { History, Turn } from "./files/history.js";
import type { Step } from "./files/steps.js";
import { type UndoOptions, type UndoResult, undoLastTurn } from "./files/undo.js";
import { assembleTools, OS_OPTION_KEYS, type OsToolsOptions } from "./os-tools.js";

/** What {@link createWorkspace} takes. */
export interface WorkspaceOptions extends OsToolsOptions {
  /** The memory for undoing, over all turns. A file counts with its size before and after. 128 MB by default. */
  maxUndoBytes?: number;
}

/** The events that a workspace emits. */
export interface WorkspaceEvents {
  /** A file tool or an undo has changed a file. Shell commands raise no event. */
  change: WorkspaceChange & { by: "tool" | "undo"; conversationId: string; turnId: string | undefined };
}

/** The OS tools, with a history of their file changes. */
export interface Workspace {
  /** The same tools as `osTools` gives. */
  readonly tools: Tool[];
  /**
   * Takes back what the file tools did in the last turn that changed anything: all of it, or none if
   * something else has changed one of its files since. Call it again for the turn before. A turn is the calls of one
   * conversation that share a `turnId`, and a call without one is a turn of its own. Shell commands are not undone.
   */
  undo(options?: UndoOptions): Promise<UndoResult>;
  /**
   * Each file as it was before a turn and as the turn left it, in path order. By default the turn is the one that `undo`
   * would take back. It is empty for a turn that changed nothing, was undone or is forgotten.
   * @throws ToolferryError with the code `too_large` if the turn's changes were not kept.
   */
  changes(which?: { conversationId?: string; turnId?: string }): WorkspaceChange[];
  /** Calls `handler` on each such event, until the function that this returns is called. */
  on<Name extends keyof WorkspaceEvents>(name: Name, handler: (event: WorkspaceEvents[Name]) => unknown): () => void;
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
  const history = files.history as History;
  const events = new Emitter<WorkspaceEvents>({ change: true });
  const announce = (
    by: "tool" | "undo",
    step: Step,
    { conversationId, turnId }: Pick<Turn, "conversationId" | "turnId">,
  ) => {
    if (!events.has("change")) return;
    for (const change of changeOf(files.roots, step)) events.emit("change", { ...change, by, conversationId, turnId });
  };
  files.log.observer = (step, call) => announce("tool", step, call);
  return {
    tools,
    on: (name, handler) => events.on(name, handler),
    async undo(which = {}) {
      checkKeys("undo", which, ["conversationId", "ifStuck"]);
      if (which.conversationId !== undefined) checkId("undo: conversationId", which.conversationId);
      checkChoice("undo: ifStuck", which.ifStuck, ["refuse", "skip", "partial"]);
      return undoLastTurn(files, history, which, (turn, reals) => {
        for (const { real, from, to } of stepsOf(turn))
          if (reals.has(real)) announce("undo", { real, from: to, to: from }, turn);
      });
    },
    changes(which = {}) {
      checkKeys("changes", which, ["conversationId", "turnId"]);
      for (const [name, id] of Object.entries(which)) if (id !== undefined) checkId(`changes: ${name}`, id);
      const turn = history.last(which.conversationId, which.turnId);
      if (turn?.lost) throw new ToolferryError("too_large", `The turn's changes are not known: ${turn.lost}.`);
      return turn ? stepsOf(turn).flatMap((step) => changeOf(files.roots, step)) : [];
    },
  };
}

/** What a turn did to each path that it left different, in path order. */
function stepsOf({ changes }: Turn): Step[] {
  const steps = [...changes].map(([real, { before, after }]) => ({ real, from: before, to: after }));
  return steps.filter(({ from, to }) => from.digest !== to.digest).sort((a, b) => (a.real < b.real ? -1 : 1));
}
