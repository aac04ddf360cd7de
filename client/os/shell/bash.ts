import { defineTool } from "../../../base/define-tool.js";
import { type BashArgs, DEFAULT_COMMAND_TIMEOUT_MS, shellToolSpecs } from "../../../protocol/builtin/shell.js";
import { type Content, content } from "../../../protocol/content.js";
import type { Tool, ToolContext } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { commandEffect } from "./analyser/index.js";
import type { Command, Launch } from "./command.js";
import { asScript, oneLine } from "./command-text.js";
import { commandResult, describeStatus, summarizeTask } from "./describe.js";
import { inheritedEnvironment, variableProblem } from "./environment.js";
import { checkFolder, findBash } from "./launch-checks.js";
import type { ShellSettings } from "./options.js";
import { streamOutput } from "./progress.js";
import { Supervisor } from "./supervisor.js";
import type { Tasks } from "./tasks.js";

// Linux takes no argument or variable of 128 KiB or more.
const MAX_SCRIPT_BYTES = 128_000;

export function bashTool(settings: ShellSettings, tasks: Tasks): Tool {
  /** Works out how to launch the command. Throws for a call that is bound to fail. */
  function plan(args: BashArgs, { conversationId }: ToolContext): Launch {
    const problem = argumentProblem(args);
    if (problem) throw new ToolError(problem, { code: "invalid_arguments" });
    if (args.background) tasks.checkRoom(conversationId);
    const { root, allowEnv, maxOutputChars, maxTextChars } = settings;
    checkFolder(root);
    return {
      bash: findBash(settings.bashPath),
      command: args.command,
      cwd: root,
      env: { ...inheritedEnvironment(process.env, allowEnv), PWD: root, ...settings.env, ...args.env },
      timeoutMs: args.timeout_ms ?? (args.background ? undefined : DEFAULT_COMMAND_TIMEOUT_MS),
      maxOutputChars,
      maxTextChars,
    };
  }

  return defineTool<BashArgs>({
    ...shellToolSpecs.bash,
    guarded: true,
    async prepare(args, context) {
      const { cwd, env } = plan(args, context);
      const effect = await commandEffect(args, { cwd, env, roots: settings.roots });
      const names = Object.keys(args.env ?? {}).join(", ");
      const how = `${args.background ? " in the background" : ""}${names && ` with ${oneLine(names)} set`}`;
      return { ...effect, summary: `Run${how}: ${oneLine(args.command)}`, preview: asScript(args) };
    },
    async run(args, context) {
      if (context.signal.aborted || context.listenerSignal.aborted) {
        throw new ToolError("The call was cancelled before the command began.", { code: "cancelled", ran: "no" });
      }
      const launch = plan(args, context);
      return Supervisor.of(context.listenerSignal).start(launch, (command) => {
        if (!args.background) return follow(command, launch, context);
        const task = tasks.add(context, args.command, command);
        const text = `Started ${task.id} in the background. Use task_wait for its output, and task_cancel to end it.`;
        return content(text).withOutput(summarizeTask(task));
      });
    },
  });
}

function argumentProblem(args: BashArgs): string | undefined {
  if (args.command.includes("\0")) return "command cannot hold a NUL character. Make one with printf '\\0'.";
  for (const [name, value] of Object.entries(args.env ?? {})) {
    const problem = variableProblem(name, value);
    if (problem) return problem;
  }
  const bytes = Buffer.byteLength(asScript(args));
  if (bytes <= MAX_SCRIPT_BYTES) return undefined;
  return `command and env take ${bytes} bytes, and ${MAX_SCRIPT_BYTES} is the most. Put the long text in a file first.`;
}

/** Streams a command's output until it ends, and gives its result. */
async function follow(command: Command, launch: Launch, context: ToolContext): Promise<Content> {
  const endStream = streamOutput(command, launch.maxOutputChars, (piece) => context.progress(piece, { partial: true }));
  const cancel = () => {
    endStream();
    void command.stop("cancelled");
  };
  context.signal.addEventListener("abort", cancel, { once: true });
  await command.finished;
  context.signal.removeEventListener("abort", cancel);
  endStream();

  const { status, output } = command;
  const failed = status === "exited" && output.exit_code !== 0;
  const result = commandResult(command, output, failed ? describeStatus(command) : undefined);
  if (status !== "timeout" && status !== "cancelled") return result;
  const message =
    status === "timeout"
      ? `The command was ended after ${launch.timeoutMs} ms, and may have done part of its work. If it needs longer, raise timeout_ms or set background.`
      : "The command was cancelled, and may have done part of its work.";
  throw new ToolError(message, { code: status, ran: "yes", output: result });
}
