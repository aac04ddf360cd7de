import { defineTool } from "../../../base/define-tool.js";
import { type BashArgs, DEFAULT_COMMAND_TIMEOUT_MS, shellToolSpecs } from "../../../protocol/builtin/shell.js";
import { type Content, content } from "../../../protocol/content.js";
import type { Tool, ToolContext } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import type { Command } from "./command.js";
import { asScript, fingerprint, oneLine } from "./command-text.js";
import { commandResult, describeStatus, summarizeTask } from "./describe.js";
import type { ShellSettings } from "./options.js";
import { outputRecord } from "./own-outputs.js";
import { type Plan, planCall } from "./plan.js";
import { streamOutput } from "./progress.js";
import { Supervisor } from "./supervisor.js";
import type { Tasks } from "./tasks.js";
import { TypedInput } from "./typed-input.js";

export function bashTool(settings: ShellSettings, tasks: Tasks): Tool {
  const outputsOf = outputRecord();
  return defineTool<BashArgs>({
    ...shellToolSpecs.bash,
    guarded: true,
    async prepare(given, context) {
      if (given.background) tasks.checkRoom(context.conversationId);
      const { args, analyse } = await planCall(given, settings, outputsOf(context.conversationId));
      const script = asScript(args);
      // The digest ties an approval to leaving the sandbox: one given for the confined command has none.
      const digest = args.unsandboxed && { digest: fingerprint(`unsandboxed ${script}`) };
      return {
        ...(await analyse(args.command)),
        ...digest,
        summary: summarize(args),
        preview: script,
        command: script,
      };
    },
    async run(given, context) {
      checkNotCancelled(context);
      const outputs = outputsOf(context.conversationId);
      const plan = await planCall(given, settings, outputs);
      const { args, analyse } = plan;
      const { command: source, background, tty = false } = args;
      const input = background && new TypedInput({ risk: await analyse(source), tty, analyse });
      const timeoutMs = args.timeout_ms ?? (background ? undefined : DEFAULT_COMMAND_TIMEOUT_MS);
      checkNotCancelled(context);
      const launch = { ...(await plan.launch(context.listenerSignal)), timeoutMs };
      // Nothing is awaited from here on, so that no cancellation or other task comes between the checks and the start.
      checkNotCancelled(context);
      if (background) tasks.checkRoom(context.conversationId);
      const noteOutputs = outputs.expect(plan.outputs());
      return Supervisor.of(context.listenerSignal).start(launch, (command) => {
        void command.finished.then(noteOutputs);
        if (!input) return follow(command, timeoutMs, settings, context);
        const task = tasks.add(context, source, command, input);
        const text = `Started ${task.id} in the background. Use task_wait for its output, and task_cancel to end it.`;
        return content(text).withOutput(summarizeTask(task));
      });
    },
  });
}

function checkNotCancelled({ signal, listenerSignal }: ToolContext): void {
  if (!signal.aborted && !listenerSignal.aborted) return;
  throw new ToolError("The call was cancelled before the command began.", { code: "cancelled", ran: "no" });
}

function summarize({ command, cwd, env = {}, background, tty, unsandboxed }: Plan["args"]): string {
  const names = Object.keys(env).join(", ");
  const how = [
    unsandboxed && "outside the sandbox",
    cwd && `in ${oneLine(cwd)}`,
    background && "in the background",
    tty && "on a terminal",
    names && `with ${oneLine(names)} set`,
  ];
  return `${["Run", ...how.filter(Boolean)].join(" ")}: ${oneLine(command)}`;
}

/** Streams a command's output until it ends, and gives its result. */
async function follow(
  command: Command,
  timeoutMs: number | undefined,
  { maxOutputChars }: ShellSettings,
  context: ToolContext,
): Promise<Content> {
  const endStream = streamOutput(command, maxOutputChars, (piece) => context.progress(piece, { partial: true }));
  const cancel = () => {
    endStream();
    void command.stop("cancelled");
  };
  context.signal.addEventListener("abort", cancel, { once: true });
  await command.finished;
  context.signal.removeEventListener("abort", cancel);
  endStream();

  const { status, exitCode } = command;
  const { raw, shown } = await command.output.read(0);
  const notes = status === "exited" && exitCode !== 0 ? [describeStatus(command)] : [];
  const result = commandResult(shown, { ...raw, exit_code: exitCode }, [...notes, ...command.notesOn(shown)]);
  if (status !== "timeout" && status !== "cancelled") return result;
  const message =
    status === "timeout"
      ? `The command was ended after ${timeoutMs} ms, and may have done part of its work. If it needs longer, raise timeout_ms or set background.`
      : "The command was cancelled, and may have done part of its work.";
  throw new ToolError(message, { code: status, ran: "yes", output: result });
}
