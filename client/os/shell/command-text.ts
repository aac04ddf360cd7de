import { createHash } from "node:crypto";
import { escapeInvisible } from "../../../base/visible-text.js";
import type { BashArgs } from "../../../protocol/builtin/shell.js";

const MAX_LINE_LENGTH = 120;

/** A command as one line, with line breaks and invisible characters made visible, and a note if it was cut. */
export function oneLine(command: string): string {
  const characters = [...command.trim()];
  const kept = characters.slice(0, MAX_LINE_LENGTH).join("");
  const shown = escapeInvisible(kept.replaceAll("\n", " ⏎ ").replaceAll("\t", " "));
  const rest = characters.length - MAX_LINE_LENGTH;
  return rest > 0 ? `${shown}… (${rest} more characters)` : shown;
}

/** The whole call as a script that would do the same. */
export function asScript({ command, cwd, env = {} }: BashArgs): string {
  const exports = Object.entries(env).map(([name, value]) => `export ${name}=${quoted(value)}`);
  return [...(cwd ? [`cd ${quoted(cwd)}`] : []), ...exports, command].join("\n");
}

export const fingerprint = (text: string): string => createHash("sha256").update(text).digest("base64url").slice(0, 22);

const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
