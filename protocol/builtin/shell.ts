import type { ToolSpec } from "../tool.js";

/** How long `bash` lets a command run, unless the call says otherwise. */
export const DEFAULT_COMMAND_TIMEOUT_MS = 120_000;
/** How long `task_wait` waits, unless the call says otherwise. */
export const DEFAULT_TASK_WAIT_MS = 30_000;
export const MAX_TIMEOUT_MS = 600_000;
const MAX_INPUT_CHARS = 32_000;
// The client's timeout must fire before the server's, since only the client knows that the command ran and has its
// output.
const SERVER_TIMEOUT_MS = MAX_TIMEOUT_MS + 15_000;

/** The arguments of `bash`. */
export interface BashArgs {
  command: string;
  /** The folder to start in, inside the roots. The main root by default. */
  cwd?: string;
  /** Variables for this command alone. */
  env?: Record<string, string>;
  /** At most 600,000. By default 120,000, or no limit in the background. */
  timeout_ms?: number;
  /** Start the command as a task and return at once. */
  background?: boolean;
  /** Give the command a terminal. */
  tty?: boolean;
  /** Run outside the client's sandbox, if it has one. */
  unsandboxed?: boolean;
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
  /** The `next` of an earlier result, to get only what the task has printed since. */
  from?: number;
}

/** The arguments of `task_input`. */
export interface TaskInputArgs {
  task_id: string;
  /** Sent as it is, with no line end added. */
  text?: string;
  /** Close stdin after the text. On a terminal this is Ctrl-D. */
  end?: boolean;
}

/** The arguments of `task_cancel`. */
export interface TaskCancelArgs {
  task_id: string;
}

/** The output of `task_wait`, `task_input` and `task_cancel`: the task, and what it has printed. */
export interface TaskOutput extends TaskSummary, BashOutput {
  /** The `from` of the next wait. Absent only where the result is the whole output of a finished task. */
  next?: number;
}

const bash: ToolSpec = {
  name: "bash",
  description: `Run a bash command on the user's machine and get its stdout, stderr and exit code. Use it for builds, tests, git, package managers and other programs. Where there are tools for reading, searching and editing files, prefer them to cat, grep and sed.

- Each call is a new shell that starts in the project's root folder, or in cwd. A cd or an export does not carry over, so chain steps that depend on each other: npm ci && npm test. Quote paths that hold spaces.
- In the foreground stdin is empty, so nothing can prompt. Use flags such as --yes or git commit -m, and give input through a pipe or a here-document. To answer a program's questions or use a REPL, set background and tty, and type with task_input.
- A non-zero exit code is an ordinary result. Read the output before you decide what to do.
- After timeout_ms (2 minutes unless you set it) the command and its children are ended, and you get the output so far.
- For a server, a watcher or a job of over 10 minutes, set background instead of using & or sleep. You get a task_id at once, for task_wait and task_cancel.
- Long output loses its middle, except for the lines that mention errors. If you need all of it, follow the note in the gap, or redirect the output to a file and search that.
- Environment variables that look like secrets are withheld on purpose. If a command needs one, tell the user.
- Commands may run in a sandbox, where they can write only to the project and /tmp, and may have no network. The result says so if the sandbox may have stopped a command.
- This is the user's real machine, and they may be asked to approve the command. Keep it easy to read, and do not delete data, rewrite git history or publish anything unless they asked for that.`,
  inputSchema: {
    type: "object",
    properties: {
      command: { type: "string", minLength: 1, description: "The command. It may have several lines." },
      cwd: {
        type: "string",
        description:
          "The folder to start in, relative to the project's root or absolute. It must be inside the project.",
      },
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
      tty: {
        type: "boolean",
        description:
          "Give the command a terminal, for a program that needs one. You get the screen's text, with stderr in it.",
      },
      unsandboxed: {
        type: "boolean",
        description:
          "Ask the user to let this command run outside the sandbox. Set it only if the sandbox stops work that they want done.",
      },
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
    "Wait for a background command to finish, and get its status, exit code and output since it began. If timeout_ms passes first, you get the output so far and the task keeps running. One long wait is better than many short ones. To look at a server or a watcher, which never finishes, set timeout_ms to 0. If you may look more than once, set from, so that you do not read the same output again.",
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
      from: {
        type: "integer",
        minimum: 0,
        description: "Get only the output after this position: 0 at first, and then the one that the last result gave.",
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

const taskInput: ToolSpec = {
  name: "task_input",
  description:
    "Type into a background command, to answer its question or use its REPL, and get what it has printed since you last looked. This waits a second at most for the reply: use task_wait for more. The user may be asked to approve the input, as for a command. To run a shell command, use bash instead.",
  inputSchema: {
    type: "object",
    properties: {
      task_id: taskId,
      text: {
        type: "string",
        maxLength: MAX_INPUT_CHARS,
        description:
          "What to type. End it with a newline to press Enter. With a terminal, control characters are keys: U+0003 is Ctrl-C, and U+001B followed by [B is the down arrow.",
      },
      end: { type: "boolean", description: "Close stdin after the text. With a terminal, this presses Ctrl-D." },
    },
    required: ["task_id"],
    additionalProperties: false,
  },
  effect: "destructive",
  prepares: true,
  sensitivity: "internal",
  coerceArgs: true,
  outbound: true,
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
export const shellToolSpecs = {
  bash,
  task_list: taskList,
  task_wait: taskWait,
  task_input: taskInput,
  task_cancel: taskCancel,
};
