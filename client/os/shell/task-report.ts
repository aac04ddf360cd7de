import type { TaskOutput } from "../../../protocol/builtin/shell.js";
import type { Content } from "../../../protocol/content.js";
import { commandResult, describeStatus, summarizeTask } from "./describe.js";
import type { Task } from "./tasks.js";

/** A task's status and output: all of it or, with `from`, what came after that position. */
export async function reportTask(task: Task, from?: number): Promise<Content> {
  const { id, command } = task;
  // The status is taken first, so that a task which is reported as finished has no output left to read.
  const summary = summarizeTask(task);
  const status = `${id}: ${describeStatus(command)}`;
  const { raw, shown, next, lost } = await command.output.read(from ?? 0);
  task.reported = next;
  const running = summary.status === "running";
  const output: TaskOutput = { ...summary, ...raw, ...((running || from !== undefined) && { next }) };
  const notes = [
    running && from !== undefined ? `${status}. For what it prints next, use task_wait with from: ${next}` : status,
  ];
  if (task.stoppedByPerson && summary.status === "cancelled")
    notes.push("A person stopped this task. Do not start it again unless they ask");
  if (lost) notes.unshift(`${lost} characters came before this output, and are no longer kept`);
  return commandResult(shown, output, [...notes, ...command.notesOn(shown)]);
}
