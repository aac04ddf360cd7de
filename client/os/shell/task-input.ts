import { defineTool } from "../../../base/define-tool.js";
import { shellToolSpecs, type TaskInputArgs } from "../../../protocol/builtin/shell.js";
import type { Tool } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import type { Command } from "./command.js";
import { fingerprint, oneLine } from "./command-text.js";
import { describeStatus } from "./describe.js";
import type { Input } from "./launch.js";
import { reportTask } from "./task-report.js";
import type { Task, Tasks } from "./tasks.js";

/** The longest wait for the task's reply, and the silence after which a reply counts as whole. */
const REPLY_MS = 1000;
const QUIET_MS = 200;
const MAX_UNSENT_BYTES = 2 ** 20;

export function taskInputTool(tasks: Tasks): Tool {
  return defineTool<TaskInputArgs>({
    ...shellToolSpecs.task_input,
    guarded: true,
    async prepare(args, { conversationId }) {
      const { task_id, text = "", end } = args;
      const task = tasks.get(conversationId, task_id);
      inputOf(task, args);
      const command = task.input.commandAfter(text);
      const steps = [text && `type ${oneLine(text.replace(/\r?\n$/, "⏎"))}`, end && "end the input"].filter(Boolean);
      return {
        ...(await task.input.riskOf(text)),
        command,
        digest: fingerprint(command),
        kind: `types into ${oneLine(task.source)} [${task.id}]`,
        summary: `In ${task.id} (${oneLine(task.source)}), ${steps.join(" and ")}`,
        preview: command,
      };
    },
    async run(args, { conversationId, prepared, signal }) {
      const { task_id, text = "", end } = args;
      const task = tasks.get(conversationId, task_id);
      const input = inputOf(task, args);
      // Two calls that were judged side by side could each type half of a command.
      if (prepared && (prepared.command ?? "") !== task.input.commandAfter(text)) {
        const message = "Not typed: other input reached the task first, and changed the line that this would continue.";
        throw new ToolError(message, { category: "conflict" });
      }
      task.input.typed(text);
      input.write(text);
      if (end) input.end();
      await reply(task.command, signal);
      return reportTask(task, task.reported);
    },
  });
}

/** The task's stdin. Throws for a call that is bound to fail. */
function inputOf({ id, command }: Task, { text, end }: TaskInputArgs): Input {
  if (!text && !end) throw new ToolError("Give text to type, or set end.", { code: "invalid_arguments" });
  const { input } = command;
  if (command.status !== "running") {
    throw new ToolError(`Not typed: ${id} has ended (${describeStatus(command)}). task_wait gives its output.`);
  }
  if (!input?.open) throw new ToolError(`Not typed: the stdin of ${id} is closed.`);
  if (input.unsent <= MAX_UNSENT_BYTES) return input;
  const message = `Not typed: ${id} has not read ${input.unsent} bytes of earlier input. Wait for it to catch up.`;
  throw new ToolError(message, { code: "limit_reached", retryable: true });
}

/** Resolves once the command has printed something and fallen silent, has finished, or has had its time. */
async function reply(command: Command, signal: AbortSignal): Promise<void> {
  const over = new AbortController();
  const stop = () => over.abort();
  let timer: NodeJS.Timeout | undefined;
  const unwatch = command.watch(() => {
    clearTimeout(timer);
    timer = setTimeout(stop, QUIET_MS);
  });
  signal.addEventListener("abort", stop);
  await command.wait(REPLY_MS, over.signal);
  signal.removeEventListener("abort", stop);
  unwatch();
  clearTimeout(timer);
}
