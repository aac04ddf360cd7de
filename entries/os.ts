export { describeEnvironment, type Environment, type EnvironmentOptions } from "../client/os/describe-environment.js";
export { diskFileSystem } from "../client/os/files/disk.js";
export type { FileSystem } from "../client/os/files/file-system.js";
export type { UndoResult } from "../client/os/files/undo.js";
export { type OsToolsOptions, osTools } from "../client/os/os-tools.js";
export { createWorkspace, type Workspace, type WorkspaceOptions } from "../client/os/workspace.js";
export type { TerminalInput } from "../client/terminal/keyboard.js";
export { type TerminalPrompts, type TerminalPromptsOptions, terminalPrompts } from "../client/terminal/prompts.js";
export type { TerminalOutput } from "../client/terminal/screen.js";
