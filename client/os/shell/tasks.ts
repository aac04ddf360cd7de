import { randomBytes } from "node:crypto";
import type { ToolContext } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { holdListener } from "../../holds.js";
import type { Command } from "./command.js";
import type { TypedInput } from "./typed-input.js";

// The finished tasks kept for each conversation. Each holds its output in memory.
const MAX_FINISHED = 32;

/** A command that runs in the background. */
export interface Task {
  id: string;
  /** The command as it was given. */
  source: string;
  command: Command;
  input: TypedInput;
  /** The position up to which the task's output has been reported. */
  reported: number;
  listenerSignal: AbortSignal;
  /** The task's position in the order in which tasks finished. */
  finishedAs?: number;
  stoppedByPerson?: true;
}

/** The background commands of each conversation. A task is forgotten when the listener that started it closes. */
export class Tasks {
  readonly #byConversation = new Map<string, Task[]>();
  readonly #watchedListeners = new WeakSet<AbortSignal>();
  #finishedCount = 0;

  constructor(private readonly maxRunning: number) {}

  /** A conversation's tasks, oldest first. */
  list(conversationId: string): readonly Task[] {
    return this.#byConversation.get(conversationId) ?? [];
  }

  get(conversationId: string, id: string): Task {
    const tasks = this.list(conversationId);
    const task = tasks.find((task) => task.id === id);
    if (task) return task;
    const known = tasks.length > 0 ? `Its tasks are ${tasks.map((task) => task.id).join(", ")}.` : "It has no tasks.";
    throw new ToolError(`This conversation has no task ${JSON.stringify(id)}. ${known}`, { category: "not_found" });
  }

  /** Refuses if the conversation may not start another task. */
  checkRoom(conversationId: string): void {
    if (this.list(conversationId).filter(isRunning).length < this.maxRunning) return;
    const remedy = "End one with task_cancel, or run this command in the foreground.";
    throw new ToolError(`Not run: no more background tasks are allowed (maxTasks = ${this.maxRunning}). ${remedy}`, {
      code: "limit_reached",
    });
  }

  add({ conversationId, listenerSignal }: ToolContext, source: string, command: Command, input: TypedInput): Task {
    // The id is random, so that after the host restarts an id that the model remembers cannot name another task.
    const id = `task_${randomBytes(4).toString("hex")}`;
    const task: Task = { id, source, command, input, reported: 0, listenerSignal };
    this.#byConversation.set(conversationId, [...this.list(conversationId), task]);
    holdListener(listenerSignal, command.finished, () => {
      task.stoppedByPerson = true;
      void command.stop("cancelled");
    });
    void command.finished.then(() => {
      task.finishedAs = ++this.#finishedCount;
      // The task that finished first is dropped, not the one that began first: a long job's result is the most wanted.
      const order = this.list(conversationId).flatMap((other) => other.finishedAs ?? []);
      const earliest = Math.min(...order);
      if (order.length > MAX_FINISHED) this.#forget(conversationId, (other) => other.finishedAs === earliest);
    });
    if (!this.#watchedListeners.has(listenerSignal)) {
      this.#watchedListeners.add(listenerSignal);
      const forget = () => this.#forget(conversationId, (other) => other.listenerSignal === listenerSignal);
      listenerSignal.addEventListener("abort", forget, { once: true });
    }
    return task;
  }

  #forget(conversationId: string, which: (task: Task) => boolean): void {
    const rest = this.list(conversationId).filter((task) => !which(task));
    if (rest.length > 0) this.#byConversation.set(conversationId, rest);
    else this.#byConversation.delete(conversationId);
  }
}

function isRunning(task: Task): boolean {
  return task.command.status === "running";
}
