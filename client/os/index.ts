export { diskFileSystem } from "./files/disk.js";
export type { FileSystem } from "./files/file-system.js";
export type { UndoResult } from "./files/undo.js";
export { type OsToolsOptions, osTools } from "./os-tools.js";
export { type TerminalPrompts, type TerminalPromptsOptions, terminalPrompts } from "./terminal/index.js";
export type { TerminalInput } from "./terminal/keyboard.js";
export type { TerminalOutput } from "./terminal/screen.js";
export { createWorkspace, type Workspace, type WorkspaceOptions } from "./workspace.js";
