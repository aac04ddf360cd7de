import type { BashArgs, BashOutput, TaskSummary } from "../../../protocol/builtin/shell.js";
import { escapeInvisible } from "../../../protocol/visible-text.js";
import type { Command } from "./command.js";
import type { Task } from "./tasks.js";

const MAX_LINE_LENGTH = 120;
// biome-ignore lint/suspicious/noControlCharactersInRegex: colour codes begin with the escape character.
const COLOURS = /\x1b\[[\d;]*m/g;

/** What a command printed, for a model to read, followed by `status`. */
export function describeOutput({ stdout, stderr }: BashOutput, status?: string): string {
  const parts = [stdout, stderr && `[stderr]\n${stderr}`].filter(Boolean);
  const lines = parts.map((part) => part.replace(COLOURS, "").replace(/\n$/, ""));
  return [...(lines.length > 0 ? lines : ["(no output)"]), ...(status ? [`[${status}]`] : [])].join("\n");
}

export function describeStatus({ status, exitCode, signal }: Command): string {
  if (status === "exited") return `exit code ${exitCode}${signal ? `, ended by ${signal}` : ""}`;
  return { running: "still running", timeout: "ended by its timeout", cancelled: "cancelled" }[status];
}

export function summarizeTask({ id, source, command }: Task): TaskSummary {
  return { task_id: id, command: source, status: command.status, exit_code: command.exitCode };
}

/** A command on one line, which shows its line breaks and invisible characters, and says when it is not the whole. */
export function oneLine(command: string): string {
  const characters = [...command.trim()];
  const kept = characters.slice(0, MAX_LINE_LENGTH).join("");
  const shown = escapeInvisible(kept.replaceAll("\n", " ⏎ ").replaceAll("\t", " "));
  const rest = characters.length - MAX_LINE_LENGTH;
  return rest > 0 ? `${shown}… (${rest} more characters)` : shown;
}

/** The whole call as a script that would do the same. */
export function asScript({ command, env = {} }: BashArgs): string {
  const exports = Object.entries(env).map(([name, value]) => `export ${name}='${value.replaceAll("'", "'\\''")}'`);
  return [...exports, command].join("\n");
}
