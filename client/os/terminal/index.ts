export { type TerminalPrompts, type TerminalPromptsOptions, terminalPrompts } from "./prompts.js";
