// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are the keys that this file reads.
import { parse } from "unbash";
import type { Prepared } from "../../../base/approval.js";
import type { CommandPart } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { worstEffect } from "../../../protocol/trust.js";
import type { RuleSupport } from "../../rule-support.js";
import { withTimeLimit } from "../time-limit.js";
import { loosePartsOf } from "./analyser/parts.js";

/** The most that may be typed without ending a command. */
const MAX_UNFINISHED_CHARS = 128_000;
const MAX_PARSE_MS = 2000;
/** Keys with which a line editor changes the line or recalls another: all but Enter, Ctrl-C, Ctrl-D and Ctrl-Z. */
const EDITING_KEY = /[\0-\x02\x05-\x09\x0b\x0c\x0e-\x19\x1b-\x1f\x7f]/;
const KEY = /\x1b(?:\[[0-?]*[ -/]*[@-~]|O.)?|\r\n|./gsu;

/** The input itself, as a part that no rule with a `command` allows: what it does depends on the task that reads it. */
const TYPING: CommandPart = { words: [], effect: "write" };

export type Risk = Pick<Prepared, "effect" | "caution" | "unsandboxed" | "parts"> & RuleSupport;

/** The task that reads the input. */
export interface Reader {
  /** Of the command that started the task. */
  risk: Risk;
  tty: boolean;
  /** What this text would do as a command in the task's folder. */
  analyse(command: string): Promise<Risk>;
}

/**
 * What has been typed into one task. Any task may pass its input to a shell, so input is judged as a command is, and
 * together with the unfinished line that it continues.
 */
export class TypedInput {
  /** The start of a command that has been typed and not ended. */
  #unfinished = "";

  constructor(private readonly reader: Reader) {}

  /** A shell that reads its stdin is a destructive command, as is all that runs code which cannot be seen. */
  get #mayBeShell(): boolean {
    return this.reader.risk.effect === "destructive";
  }

  /** The text that the task will have been given once `text` is typed, from the start of the unfinished command. */
  commandAfter(text: string): string {
    const command = this.reader.tty ? this.#press(text) : this.#unfinished + text.replaceAll("\0", "");
    if (command.length <= MAX_UNFINISHED_CHARS) return command;
    const message = `Not typed: over ${MAX_UNFINISHED_CHARS} characters would be waiting for their line or command to end. Put long input in a file.`;
    throw new ToolError(message, { code: "limit_reached" });
  }

  /** Input is at least a write, and at least as risky as the command that reads it. */
  async riskOf(text: string): Promise<Risk> {
    if (this.reader.tty && text === "\x03") return { effect: "write", parts: [TYPING] };
    const { risk, analyse } = this.reader;
    const command = this.commandAfter(text);
    // A REPL's lines are seldom bash, and a line without a letter names no program.
    const lines = isBash(command) ? [command] : command.split("\n").filter(isBash);
    const script = lines.filter((line) => /\p{L}/u.test(line)).join("\n");
    const own: Risk = script === "" ? { effect: "write" } : await analyse(script);
    const caution = [risk.caution && `Of the task that reads it: ${risk.caution}`, own.caution]
      .filter(Boolean)
      .join(" ");
    const effect = worstEffect("write", worstEffect(risk.effect, own.effect));
    // A shell runs the first commands of text whose last is unfinished.
    const loose = this.#mayBeShell && !isBash(command) ? loosePartsOf(command) : [];
    return {
      ...own,
      effect,
      parts: [...(own.parts ?? []), ...loose, { ...TYPING, effect }],
      caution,
      unsandboxed: risk.unsandboxed,
    };
  }

  /** Notes that `text` is being typed. */
  typed(text: string): void {
    const command = this.commandAfter(text);
    const lineStart = command.replaceAll("\\\n", "  ").lastIndexOf("\n") + 1;
    // Inside an open quote, a shell reads the next line as part of the same command.
    const continues = this.#mayBeShell && !isBash(command.slice(0, lineStart));
    this.#unfinished = continues ? command : command.slice(lineStart);
  }

  #press(keys: string): string {
    if (this.#mayBeShell && EDITING_KEY.test(keys)) {
      const message =
        "Not typed: this task may be a shell, where keys such as Tab, Backspace, Escape and the arrows hide what would run. Type plain lines. Ctrl-C drops an unfinished one.";
      throw new ToolError(message, { code: "invalid_arguments" });
    }
    let command = this.#unfinished;
    for (const [key] of keys.matchAll(KEY)) {
      const lineStart = () => command.lastIndexOf("\n") + 1;
      if (key.startsWith("\r") || key === "\n") command += "\n";
      else if (key === "\x03") command = afterInterrupt(command, this.#unfinished);
      else if (key === "\x15") command = command.slice(0, lineStart());
      else if (key === "\x7f" || key === "\b") command = command.endsWith("\n") ? command : command.slice(0, -1);
      else if (key >= " " || key === "\t") command += key;
    }
    return command;
  }
}

/** Ctrl-C drops the unfinished command, but lines that were entered before it in the same input may have run. */
function afterInterrupt(command: string, earlier: string): string {
  const entered = command.slice(0, command.lastIndexOf("\n") + 1);
  return entered.length > earlier.length ? entered : "";
}

function isBash(text: string): boolean {
  try {
    return withTimeLimit(MAX_PARSE_MS, () => !parse(text).errors?.length);
  } catch {
    return false;
  }
}
