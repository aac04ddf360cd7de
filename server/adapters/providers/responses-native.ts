import { excerpt } from "../../../base/text/excerpt.js";
import { MAX_TIMEOUT_MS } from "../../../protocol/builtin/shell.js";
import type { Outcome } from "../../../protocol/outcome.js";
import { isRecord } from "../../../protocol/value.js";
import { envelopeFor, malformed, type NativeTool, withNote, withShellNote } from "./native.js";
import { callOf, type TurnCall } from "./turn.js";

/** One of OpenAI's own tools, which the client runs. */
export type OpenAIResponsesNativeTool = { type: "shell"; environment: { type: "local" } } | { type: "apply_patch" };

export const NATIVE_TOOLS: NativeTool<OpenAIResponsesNativeTool>[] = [
  { declared: { type: "shell", environment: { type: "local" } }, needs: { bash: "command" } },
  { declared: { type: "apply_patch" }, needs: { patch: "patch" }, alsoReplaces: ["edit", "write"] },
];

/** What came of one command of a shell call. */
export interface CommandOutput {
  stdout: string;
  stderr: string;
  outcome: { type: "exit"; exit_code: number } | { type: "timeout"; exit_code?: never };
}

/** A shell's exit codes for a command that it could not run, and could not find. */
const NOT_RUN = 126;
const NOT_FOUND = 127;

const fieldsOf = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {});

/** A call of `bash` for each command, so that each is judged by its own effect and has its own exit code. */
export function shellCalls(id: unknown, action: unknown): TurnCall[] {
  const { commands, timeout_ms: ms } = fieldsOf(action);
  if (!Array.isArray(commands) || commands.length === 0)
    return [malformed(id, "shell", "commands must list a command.")];
  const limit = typeof ms === "number" && ms > 0 && { timeout_ms: Math.min(Math.ceil(ms), MAX_TIMEOUT_MS) };
  return commands.map((command, index) => callOf(index === 0 ? id : `${id}~${index}`, "bash", { command, ...limit }));
}

export function shellOutput(
  action: unknown,
  outcomes: Outcome[],
): { output: CommandOutput[]; max_output_length?: number } {
  const { commands, max_output_length: most } = fieldsOf(action);
  const output = outcomes.map((outcome, index) =>
    commandOutput(withSandboxNote(withShellNote(outcome, Array.isArray(commands) && commands[index]))),
  );
  if (typeof most !== "number" || most < 1) return { output };
  return { output: output.map((each) => shortened(each, most)), max_output_length: most };
}

/** A client's sandbox advises an argument of `bash` that a shell call has no place for. */
function withSandboxNote(outcome: Outcome): Outcome {
  if (!/^\[The sandbox .* unsandboxed: true/m.test(outcome.text)) return outcome;
  return withNote(outcome, "[This shell tool cannot set unsandboxed. Tell the user what the work needs instead.]");
}

function commandOutput(outcome: Outcome): CommandOutput {
  const text = outcome.text.toWellFormed();
  if (!outcome.ok) {
    const { code } = outcome.error;
    const exit = { type: "exit", exit_code: code === "unknown_tool" ? NOT_FOUND : NOT_RUN } as const;
    return { stdout: "", stderr: text, outcome: code === "timeout" ? { type: "timeout" } : exit };
  }
  const { stdout, stderr, exit_code } = fieldsOf(outcome.output);
  const exit = { type: "exit", exit_code: typeof exit_code === "number" ? exit_code : 0 } as const;
  return { ...(streamsIn(text, stdout, stderr) ?? { stdout: text, stderr: "" }), outcome: exit };
}

/**
 * The two streams, if `text` shows exactly those and then notes. Otherwise it has been cut, cleaned or redacted for the
 * model, which must not get the raw streams.
 */
function streamsIn(
  text: string,
  stdout: unknown,
  stderr: unknown,
): Pick<CommandOutput, "stdout" | "stderr"> | undefined {
  if (typeof stdout !== "string" || typeof stderr !== "string") return undefined;
  const parts = [stdout, stderr && `[stderr]\n${stderr}`].filter(Boolean).map((part) => part.replace(/\n$/, ""));
  const shown = parts.length > 0 ? parts.join("\n") : "(no output)";
  if (!`${text}\n`.startsWith(`${shown}\n`)) return undefined;
  const notes = text
    .slice(shown.length)
    .replace(/^\n\[exit code \d+\]/, "")
    .trim();
  return { stdout, stderr: notes && /[^\n]$/.test(stderr) ? `${stderr}\n${notes}` : stderr + notes };
}

function shortened({ stdout, stderr, outcome }: CommandOutput, most: number): CommandOutput {
  const cut = (text: string, room: number) =>
    text.length <= room ? text : excerpt(text, room).slice(0, room).toWellFormed();
  const errors = cut(stderr, Math.max(Math.floor(most / 2), most - stdout.length));
  return { stdout: cut(stdout, most - errors.length), stderr: errors, outcome };
}

export function patchCall(id: unknown, operation: unknown): TurnCall {
  const { type, path, diff } = fieldsOf(operation);
  if (typeof path === "string" && type === "delete_file") return callOf(id, "patch", envelopeFor("Delete", path, ""));
  if (typeof path !== "string" || typeof diff !== "string" || (type !== "create_file" && type !== "update_file")) {
    return malformed(
      id,
      "apply_patch",
      "The operation must be create_file or update_file, with a path and a diff, or delete_file.",
    );
  }
  const body = diff.replaceAll("\r\n", "\n").replace(/\n$/, "");
  if (type === "update_file") return callOf(id, "patch", envelopeFor("Update", path, body));
  // As in OpenAI's own `applyDiff`, a new file ends in a line break only if its diff ends in an empty line.
  return callOf(id, "patch", envelopeFor("Add", path, `${body}\n\\ No newline at end of file`));
}
