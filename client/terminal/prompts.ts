import { checkFunction, checkKeys } from "../../base/options.js";
import type { Approve } from "../../protocol/approval.js";
import type { Tool } from "../../protocol/tool.js";
import { askUserTool } from "../ask-user.js";
import { askApproval } from "./approval.js";
import type { TerminalInput } from "./keyboard.js";
import type { TerminalOutput } from "./output.js";
import { askQuestions } from "./questions.js";
import { Screen } from "./screen.js";

/** What {@link terminalPrompts} takes. */
export interface TerminalPromptsOptions {
  /** `process.stdin` by default. */
  input?: TerminalInput;
  /** `process.stdout` by default. */
  output?: TerminalOutput;
  /** Called on Ctrl-C, once the prompt has closed. By default the process gets SIGINT, as it would with no prompt open. */
  onInterrupt?: () => void;
}

/** What a terminal provides for the options of `listen`. */
export interface TerminalPrompts {
  /** For the `approve` option. */
  approve: Approve;
  /** The `ask_user` tool. */
  askUser: Tool;
}

/**
 * Approvals and questions on a terminal, one at a time.
 * @throws TypeError if the input or the output is not a terminal.
 * @example
 * const { approve, askUser } = terminalPrompts();
 * await client.listen("c1", { tools: [...osTools({ root }), askUser], approve });
 */
export function terminalPrompts(options: TerminalPromptsOptions = {}): TerminalPrompts {
  checkKeys("terminalPrompts", options, ["input", "output", "onInterrupt"]);
  const { input = process.stdin, output = process.stdout } = options;
  const { onInterrupt = interruptProcess } = options;
  checkFunction("terminalPrompts: onInterrupt", onInterrupt);
  const screen = new Screen(input, output, onInterrupt);
  if (screen.interactive) return promptsOn(screen);
  throw new TypeError(
    `terminalPrompts: the ${input.isTTY ? "output" : "input"} is not a terminal, so nobody could be asked. Check isTTY first, and listen without approve.`,
  );
}

/**
 * Runs the SIGINT handlers at once. A real signal would be handled a tick later, after the agent had seen the prompt
 * fail and gone on.
 */
function interruptProcess(): void {
  if (!process.emit("SIGINT", "SIGINT")) process.kill(process.pid, "SIGINT");
}

export function promptsOn(screen: Screen): TerminalPrompts {
  return {
    approve: (request, { signal }) => screen.prompt(signal, (dialog) => askApproval(dialog, request)),
    askUser: askUserTool((request, { signal }) => screen.prompt(signal, (dialog) => askQuestions(dialog, request))),
  };
}
