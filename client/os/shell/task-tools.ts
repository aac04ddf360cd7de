import { defineTool } from "../../../base/define-tool.js";
import {
  DEFAULT_TASK_WAIT_MS,
  shellToolSpecs,
  type TaskCancelArgs,
  type TaskListOutput,
  type TaskWaitArgs,
} from "../../../protocol/builtin/shell.js";
import { content } from "../../../protocol/content.js";
import type { Tool } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { oneLine } from "./command-text.js";
import { describeStatus, summarizeTask } from "./describe.js";
import type { ShellSettings } from "./options.js";
import { streamOutput } from "./progress.js";
import { reportTask } from "./task-report.js";
import type { Tasks } from "./tasks.js";

/** `task_list`, `task_wait` and `task_cancel`. */
export function taskTools({ maxOutputChars }: ShellSettings, tasks: Tasks): Tool[] {
  const list = defineTool({
    ...shellToolSpecs.task_list,
    guarded: true,
    run(_args, { conversationId }) {
      const all = tasks.list(conversationId);
      const lines = all.map(({ id, source, command }) => `${id} (${describeStatus(command)}): ${oneLine(source)}`);
      const output: TaskListOutput = { tasks: all.map(summarizeTask) };
      return content(lines.join("\n") || "There are no background tasks.").withOutput(output);
    },
  });

  const wait = defineTool<TaskWaitArgs>({
    ...shellToolSpecs.task_wait,
    guarded: true,
    async run({ task_id, timeout_ms = DEFAULT_TASK_WAIT_MS, from }, context) {
      const task = tasks.get(context.conversationId, task_id);
      const { length } = task.command.output;
      if (from !== undefined && from > length) {
        const message = `from is ${from}, and the output of ${task_id} ends at ${length}. Use 0, or the position that the last result gave.`;
        throw new ToolError(message, { code: "invalid_arguments" });
      }
      // The updates are not marked `partial`, since they lack what the task printed before this wait.
      const endStream = streamOutput(task.command, maxOutputChars, (piece) => context.progress(piece));
      await task.command.wait(timeout_ms, context.signal);
      endStream();
      const report = await reportTask(task, from);
      if (!context.signal.aborted) return report;
      const message = "The wait was cancelled. The task was left as it is.";
      throw new ToolError(message, { code: "cancelled", ran: "yes", output: report });
    },
  });

  const cancel = defineTool<TaskCancelArgs>({
    ...shellToolSpecs.task_cancel,
    guarded: true,
    prepare({ task_id }, { conversationId }) {
      const { source } = tasks.get(conversationId, task_id);
      return { summary: `End ${task_id}: ${oneLine(source)}`, preview: source };
    },
    async run({ task_id }, { conversationId }) {
      const task = tasks.get(conversationId, task_id);
      await task.command.stop("cancelled");
      return reportTask(task);
    },
  });

  return [list, wait, cancel];
}
