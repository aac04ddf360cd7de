import { checkKeys } from "../../base/options.js";
import type { Tool } from "../../protocol/tool.js";
import type { DiskState } from "../state.js";
import { deleteTool } from "./files/delete.js";
import { editTool } from "./files/edit.js";
import { FileAccess } from "./files/file-access.js";
import type { FileSystem } from "./files/file-system.js";
import { globTool } from "./files/glob.js";
import { grepTool } from "./files/grep.js";
import { History } from "./files/history.js";
import { listTool } from "./files/list.js";
import { moveTool } from "./files/move.js";
import { patchTool } from "./files/patch.js";
import { readTool } from "./files/read.js";
import { ripgrepFinder } from "./files/ripgrep-program.js";
import { below, Roots } from "./files/roots.js";
import { withRuleSupport } from "./files/rule-support.js";
import { writeTool } from "./files/write.js";
import { SHELL_OPTION_KEYS, type ShellOptions, shellTools } from "./shell/index.js";
import { stateFolderOf } from "./state/disk-state.js";

/** What {@link osTools} takes. */
export interface OsToolsOptions extends ShellOptions {
  /** The folder that relative paths and commands start from. The file tools are confined to it, by real path. */
  root: string;
  /** More folders that the file tools may use. */
  extraRoots?: readonly string[];
  /** Replaces some of the access to files on disk, so that an editor can supply its unsaved buffers. */
  fileSystem?: Partial<FileSystem>;
  /** From `diskState`. Keeps what each conversation has read, and a workspace's undo history, for the next process. */
  state?: DiskState;
  /** The absolute path of ripgrep. By default it comes from the package `@vscode/ripgrep`, or else from the `PATH`. */
  ripgrepPath?: string | undefined;
}

export const OS_OPTION_KEYS = [
  "root",
  "extraRoots",
  "fileSystem",
  "state",
  "ripgrepPath",
  ...SHELL_OPTION_KEYS,
] satisfies (keyof OsToolsOptions)[];

/**
 * The file and shell tools. Unless their listener sets `trust`, a person is asked before they change anything.
 * @example
 * await client.listen("c1", { tools: osTools({ root: process.cwd() }), approve });
 */
export function osTools(options: OsToolsOptions): Tool[] {
  checkKeys("osTools", options, OS_OPTION_KEYS);
  return assembleTools(options).tools;
}

/** With `maxUndoBytes`, the file tools keep a history of their changes. */
export function assembleTools(options: OsToolsOptions, maxUndoBytes?: number): { tools: Tool[]; files: FileAccess } {
  const { root, extraRoots, fileSystem, state, ripgrepPath, ...shellOptions } = options;
  const roots = new Roots(root, extraRoots);
  const saved = stateFolderOf("osTools: state", state);
  if (saved && roots.folders.some((folder) => below([saved.folder], folder))) {
    throw new TypeError(
      `osTools: a root cannot be in the state folder, ${saved.folder}. Give the state a folder of its own.`,
    );
  }
  const history =
    maxUndoBytes === undefined ? undefined : (saved?.history(roots.folders, maxUndoBytes) ?? new History(maxUndoBytes));
  const files = new FileAccess(roots, fileSystem, history, saved?.reads, ripgrepFinder(ripgrepPath));
  const fileTools = [readTool, editTool, writeTool, deleteTool, moveTool, patchTool, listTool, globTool, grepTool].map(
    (make) => withRuleSupport(make(files), roots),
  );
  return { tools: [...fileTools, ...shellTools({ root, extraRoots, ...shellOptions })], files };
}
