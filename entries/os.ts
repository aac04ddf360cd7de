export { describeEnvironment, type Environment, type EnvironmentOptions } from "../client/os/describe-environment.js";
export { diskFileSystem } from "../client/os/files/disk.js";
export type { WorkspaceChange } from "../client/os/files/file-changes.js";
export type { FileSystem } from "../client/os/files/file-system.js";
export type { UndoOptions, UndoResult } from "../client/os/files/undo.js";
export { type OsToolsOptions, osTools } from "../client/os/os-tools.js";
export { type SandboxCheckOptions, sandboxProblem } from "../client/os/shell/sandbox/check.js";
export type { SandboxOptions, SandboxRules } from "../client/os/shell/sandbox/options.js";
export { diskState } from "../client/os/state/disk-state.js";
export {
  createWorkspace,
  type Workspace,
  type WorkspaceEvents,
  type WorkspaceOptions,
} from "../client/os/workspace.js";
export type { DiskState } from "../client/state.js";
export type { TerminalInput } from "../client/terminal/keyboard.js";
export type { TerminalOutput } from "../client/terminal/output.js";
export { type TerminalPrompts, type TerminalPromptsOptions, terminalPrompts } from "../client/terminal/prompts.js";
export type { FileChange } from "../protocol/tool.js";
