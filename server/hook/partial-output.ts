import { ErrorLines } from "../../base/text/error-lines.js";
import { TerminalText } from "../../base/text/terminal-text.js";
import type { ToolResult } from "../../protocol/frames.js";
import { isRecord } from "../../protocol/value.js";

/** The end of each stream is kept, since that is where a command says why it is stuck. */
const MAX_CHARS = 16_384;
const MAX_STREAMS = 8;
/** For the lines that mention errors in what was dropped of a command's stream. */
const ERROR_CHARS = 2000;
const CUT = "[earlier output left out]\n";

const isCommandStream = (name: string | undefined) => name === "stdout" || name === "stderr";

/** The output so far of a call, from its `partial` progress updates, in case no result comes. */
export class PartialOutput {
  /** By stream name; plain text has none. */
  readonly #streams = new Map<string | undefined, string>();
  /** For `stdout` and `stderr`, once their beginning has been dropped. */
  readonly #errors = new Map<string, ErrorLines>();
  #dropped = 0;

  add(update: unknown): void {
    if (typeof update === "string") this.#append(undefined, update);
    else if (isRecord(update)) for (const [name, piece] of Object.entries(update)) this.#append(name, piece);
  }

  /** The pieces as they came for programs, and for the model a command's streams as a terminal would show them. */
  get result(): Pick<ToolResult, "output" | "content"> {
    if (this.#streams.size === 0) return {};
    const plain = this.#streams.get(undefined);
    if (plain !== undefined) return { output: plain };
    const shown = Array.from(this.#streams, ([name, text]) => [
      name,
      isCommandStream(name) ? this.#shown(name, text) : text,
    ]);
    const text = JSON.stringify(Object.fromEntries(shown));
    return { output: Object.fromEntries(this.#streams), content: [{ type: "text", text }] };
  }

  #shown(name: string, text: string): string {
    const errors = this.#errors.get(name)?.best().lines ?? [];
    const lines = errors.map(([line]) => `${line}\n`).join("");
    const before = lines && `[earlier lines that mention errors:]\n${lines}`;
    // Two screens, so that no cursor movement in the later output reaches the error lines.
    return [before, text].map((part) => new TerminalText(2 * MAX_CHARS).append(part)).join("");
  }

  #append(name: string | undefined, piece: unknown): void {
    const before = this.#streams.get(name);
    if (typeof piece !== "string" || (name?.length ?? 0) > 64) return;
    if (before === undefined && this.#streams.size >= MAX_STREAMS) return;
    const text = (before ?? "") + piece;
    if (text.length > MAX_CHARS && isCommandStream(name)) {
      const errors = this.#errors.get(name) ?? new ErrorLines(ERROR_CHARS);
      this.#errors.set(name, errors.scan(text, 0, text.length - MAX_CHARS, this.#dropped));
      this.#dropped += text.length - MAX_CHARS;
    }
    // Through a Buffer, because a slice alone would keep the whole of a large piece alive.
    this.#streams.set(name, text.length > MAX_CHARS ? CUT + Buffer.from(text.slice(-MAX_CHARS)).toString() : text);
  }
}
