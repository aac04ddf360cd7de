import type { BashOutput, TaskSummary } from "../../../protocol/builtin/shell.js";
import type { Command } from "./command.js";
import type { Task } from "./tasks.js";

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
