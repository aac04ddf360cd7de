import { withSmallerForm } from "../../../base/result.js";
import { excerpt } from "../../../base/text/excerpt.js";
import type { BashOutput, TaskSummary } from "../../../protocol/builtin/shell.js";
import { type Content, content } from "../../../protocol/content.js";
import type { Command } from "./command.js";
import type { Streams } from "./output.js";
import type { Task } from "./tasks.js";

/** What a command printed, for a model to read, followed by `notes`. Programs get `output`. */
export function commandResult({ stdout, stderr }: Streams, output: BashOutput, notes: string[]): Content {
  const lines = [stdout, stderr && `[stderr]\n${stderr}`].filter(Boolean).map((part) => part.replace(/\n$/, ""));
  const text = [...(lines.length > 0 ? lines : ["(no output)"]), ...notes.map((note) => `[${note}]`)].join("\n");
  const result = content(text).withOutput(output);
  return withSmallerForm(result, (maxBytes) =>
    // A UTF-16 unit takes at most three bytes.
    Buffer.byteLength(text) <= maxBytes ? result : content(excerpt(text, maxBytes / 3)).withOutput(output),
  );
}

export function describeStatus({ status, exitCode, signal }: Command): string {
  if (status === "exited") return `exit code ${exitCode}${signal ? `, ended by ${signal}` : ""}`;
  return { running: "still running", timeout: "ended by its timeout", cancelled: "cancelled" }[status];
}

export function summarizeTask({ id, source, command }: Task): TaskSummary {
  return { task_id: id, command: source, status: command.status, exit_code: command.exitCode };
}
