// The `${...}` variables that VS Code, Cursor and Claude Code fill into an MCP server's settings.

import { homedir } from "node:os";
import { basename, sep } from "node:path";
import { expandHome } from "../../base/paths/home.js";
import { isRecord } from "../../protocol/value.js";

/** What a file's variables stand for, besides the environment. */
export interface Scope {
  workspaceFolder: string;
  /** The file's `inputs`, as written. */
  inputs: unknown;
}

/** A default may hold variables of its own, as in `${DATA:-${HOME}/data}`. */
const VARIABLE = /\$\{((?:\$\{[^{}]*\}|[^{}])*(?:\{[^}]*)?)\}/g;
const FROM_ENVIRONMENT = /^(?:env:([^:]+)|([A-Za-z_]\w*))(?::-(.*))?$/s;

/** Windows ignores the case of a variable's name. */
export const isHostSecret = (name: string): boolean => /^TOOLFERRY_(TOKEN|SECRET)$/i.test(name);

/**
 * Fills in the variables of a setting, and turns numbers and booleans into the strings that a process takes.
 * @throws Error naming a variable that has no value.
 */
export function expanded(value: unknown, scope: Scope): unknown {
  if (Array.isArray(value)) return value.map((item) => expanded(item, scope));
  if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, v]) => [key, expanded(v, scope)]));
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  if (typeof value !== "string") return value;
  return value.replace(VARIABLE, (_whole, variable: string) => variableValue(variable, scope));
}

/** Reads a leading `~` in a path, or in each of a list, as the home folder, since no shell will. */
export function withHome(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withHome);
  return typeof value === "string" ? expandHome(value, homedir(), true) : value;
}

function variableValue(variable: string, scope: Scope): string {
  if (variable.startsWith("input:")) return inputValue(variable.slice("input:".length), scope);
  const { workspaceFolder } = scope;
  switch (variable) {
    case "workspaceFolder":
    case "workspaceRoot":
    case `workspaceFolder:${basename(workspaceFolder)}`:
      return workspaceFolder;
    case "workspaceFolderBasename":
      return basename(workspaceFolder);
    case "userHome":
      return homedir();
    case "cwd":
      return process.cwd();
    case "pathSeparator":
    case "/":
      return sep;
  }
  const [, prefixed, name = prefixed, fallback] = FROM_ENVIRONMENT.exec(variable) ?? [];
  if (name === undefined) throw new Error(`\${${variable}} is not supported; write \${NAME} for a variable`);
  if (isHostSecret(name)) throw new Error(`${name} is never passed to an MCP server`);
  const found = fallback === undefined ? process.env[name] : process.env[name] || expanded(fallback, scope);
  if (typeof found !== "string") throw new Error(`the variable ${name} is not set`);
  return found;
}

/** An editor would prompt for an input. Most are keys, and the word SECRET keeps the variable from shell commands. */
function inputValue(id: string, scope: Scope): string {
  const name = `MCP_SECRET_${id.toUpperCase().replace(/[^A-Z\d]/g, "_")}`;
  const declared = [scope.inputs].flat().find((input) => isRecord(input) && input.id === id);
  const found = process.env[name] ?? (isRecord(declared) ? expanded(declared.default, { ...scope, inputs: [] }) : null);
  if (typeof found === "string") return found;
  throw new Error(`\${input:${id}} is not supported as a prompt; put its value in the variable ${name}`);
}
