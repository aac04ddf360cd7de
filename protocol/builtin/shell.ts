import type { ToolSpec } from "../tool.js";

/** How long `bash` lets a command run, unless the call says otherwise. */
export const DEFAULT_COMMAND_TIMEOUT_MS = 120_000;
/** How long `task_wait` waits, unless the call says otherwise. */
export const DEFAULT_TASK_WAIT_MS = 30_000;
const MAX_TIMEOUT_MS = 600_000;
// The client's timeout must fire before the server's, since only the client knows that the command ran and has its
// output.
const SERVER_TIMEOUT_MS = MAX_TIMEOUT_MS + 15_000;

/** The arguments of `bash`. */
export interface BashArgs {
  command: string;
  /** Variables for this command alone. */
  env?: Record<string, string>;
  /** At most 600,000. By default 120,000, or no limit in the background. */
  timeout_ms?: number;
  /** Start the command as a task and return at once. */
  background?: boolean;
}

/** The output of `bash`. With `background` it is a {@link TaskSummary} instead. */
export interface BashOutput {
  stdout: string;
  stderr: string;
  /** 128 plus the signal's number if a signal ended it. `null` while it runs, and after a timeout or cancellation. */
  exit_code: number | null;
}

/** A background command. */
export interface TaskSummary {
  task_id: string;
  command: string;
  status: "running" | "exited" | "timeout" | "cancelled";
  /** `null` unless the status is `exited`. */
  exit_code: number | null;
}

/** The output of `task_list`, oldest task first. */
export interface TaskListOutput {
  tasks: TaskSummary[];
}

/** The arguments of `task_wait`. */
export interface TaskWaitArgs {
  task_id: string;
  /** From 0 to 600,000; 30,000 by default. */
  timeout_ms?: number;
}

/** The arguments of `task_cancel`. */
export interface TaskCancelArgs {
  task_id: string;
}

/** The output of `task_wait` and `task_cancel`: the task, and what it has printed since it began. */
export interface TaskOutput extends TaskSummary, BashOutput {}

const bash: ToolSpec = {
  name: "bash",
  description: `Run a bash command on the user's machine and get its stdout, stderr and exit code. Use it for builds, tests, git, package managers and other programs. Where there are tools for reading, searching and editing files, prefer them to cat, grep and sed.

- Each call is a new shell that starts in the project's root folder. A cd or an export does not carry over, so chain steps that depend on each other: cd web && npm test. Quote paths that hold spaces.
- There is no terminal and stdin is empty, so nothing can prompt. Use flags such as --yes or git commit -m, and give input through a pipe or a here-document.
- A non-zero exit code is an ordinary result. Read the output before you decide what to do.
- After timeout_ms (2 minutes unless you set it) the command and its children are ended, and you get the output so far.
- For a server, a watcher or a job of over 10 minutes, set background instead of using & or sleep. You get a task_id at once, for task_wait and task_cancel.
- Long output loses its middle, except for the lines that mention errors. If you need all of it, follow the note in the gap, or redirect the output to a file and search that.
- Environment variables that look like secrets are withheld on purpose. If a command needs one, tell the user.
- This is the user's real machine, and they may be asked to approve the command. Keep it easy to read, and do not delete data, rewrite git history or publish anything unless they asked for that.`,
  inputSchema: {
    type: "object",
    properties: {
      command: { type: "string", minLength: 1, description: "The command. It may have several lines." },
      env: {
        type: "object",
        additionalProperties: { type: "string" },
        description: "Environment variables for this command alone. Values are taken literally, with no expansion.",
      },
      timeout_ms: {
        type: "integer",
        minimum: 1,
        maximum: MAX_TIMEOUT_MS,
        description: `Milliseconds after which the command is ended. Default: ${DEFAULT_COMMAND_TIMEOUT_MS}, or no limit in the background.`,
      },
      background: { type: "boolean", description: "Start the command as a task and return its task_id at once." },
    },
    required: ["command"],
    additionalProperties: false,
  },
  effect: "destructive",
  prepares: true,
  sometimesReads: true,
  sensitivity: "internal",
  coerceArgs: true,
  outbound: true,
  timeoutMs: SERVER_TIMEOUT_MS,
};

const taskId = { type: "string", minLength: 1, maxLength: 64, description: "The id that bash or task_list gave." };

const taskList: ToolSpec = {
  name: "task_list",
  description:
    "List this conversation's background commands, running and recently finished, with the task_id, status and exit code of each.",
  inputSchema: { type: "object", properties: {}, additionalProperties: false },
  effect: "read",
  sensitivity: "internal",
  coerceArgs: true,
};

const taskWait: ToolSpec = {
  name: "task_wait",
  description:
    "Wait for a background command to finish, and get its status, exit code and output since it began. If timeout_ms passes first, you get the output so far and the task keeps running. One long wait is better than many short ones. To look at a server or a watcher, which never finishes, set timeout_ms to 0.",
  inputSchema: {
    type: "object",
    properties: {
      task_id: taskId,
      timeout_ms: {
        type: "integer",
        minimum: 0,
        maximum: MAX_TIMEOUT_MS,
        description: `The longest to wait, in milliseconds. Default: ${DEFAULT_TASK_WAIT_MS}.`,
      },
    },
    required: ["task_id"],
    additionalProperties: false,
  },
  effect: "read",
  sensitivity: "internal",
  coerceArgs: true,
  poller: true,
  timeoutMs: SERVER_TIMEOUT_MS,
};

const taskCancel: ToolSpec = {
  name: "task_cancel",
  description:
    "End a background command and every process that it started, and get its output. Cancel servers and watchers once you no longer need them. It is harmless on a task that has finished.",
  inputSchema: { type: "object", properties: { task_id: taskId }, required: ["task_id"], additionalProperties: false },
  effect: "write",
  idempotent: true,
  sensitivity: "internal",
  coerceArgs: true,
};

/** The shell tools as they are advertised, by name. */
export const shellToolSpecs = { bash, task_list: taskList, task_wait: taskWait, task_cancel: taskCancel };
