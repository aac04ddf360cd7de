import { Writable } from "node:stream";
import { type CommonOptions, multiselect, S_BAR, S_BAR_END, S_BAR_START, select, text } from "@clack/prompts";
import type { Keyboard } from "./keyboard.js";
import type { Style, TerminalOutput } from "./output.js";
import { wrap } from "./wrap.js";

/** A line that is safe to show. */
export interface Line {
  text: string;
  style?: Style;
  /** Set where line breaks matter, as in a command. A row that only continues the line is then marked in the margin. */
  exact?: boolean;
}

export interface Choice<Value> {
  value: Value;
  label: string;
}

/** What a dialog needs of the screen that it is drawn on. */
interface Surface {
  readonly output: TerminalOutput;
  /** How many prompts are queued behind this one. */
  readonly waiting: number;
  paint(style: Style | undefined, text: string): string;
}

const MARGIN = 4;
/** The rows that the tallest menu takes. */
const MENU_ROWS = 11;
const MIN_PAGE_ROWS = 5;

/**
 * The menus and fields of one prompt. Each gives `undefined` for Escape, and throws once the prompt is closed. Text is
 * shown as it is given, so the caller must make it safe.
 */
export class Dialog {
  #settled = false;

  constructor(
    private readonly screen: Surface,
    private readonly keyboard: Keyboard,
    private readonly signal: AbortSignal,
  ) {}

  begin(title: string): void {
    const { waiting } = this.screen;
    const queued = waiting > 0 ? this.screen.paint("gray", ` (${waiting} more waiting)`) : "";
    this.#row(S_BAR_START, `${this.screen.paint("bold", title)}${queued}`);
  }

  end(message: string): void {
    this.#row(S_BAR_END, this.screen.paint("yellow", message));
  }

  /** Shows lines a screenful at a time, so that none scrolls past unseen. False if the person chose `leave` instead. */
  async show(lines: Line[], leave: string): Promise<boolean> {
    const { screen } = this;
    const columns = Math.max(10, (screen.output.columns || 80) - MARGIN);
    const rows = lines.flatMap(({ text, style, exact }) =>
      wrap(text, columns).map((row, index) => ({ margin: exact && index > 0 ? "↪" : S_BAR, row, style })),
    );
    let page = Math.max(MIN_PAGE_ROWS, (screen.output.rows || 24) - MENU_ROWS);
    for (;;) {
      for (const { margin, row, style } of rows.splice(0, page)) this.#row(margin, screen.paint(style, row));
      if (rows.length === 0) return true;
      const next = await this.choose(`${rows.length} more ${rows.length === 1 ? "line" : "lines"} to read`, [
        { value: "page", label: "Show the next page" },
        { value: "all", label: "Show all the rest" },
        { value: "leave", label: leave },
      ]);
      if (next === "all") page = rows.length;
      else if (next !== "page") return false;
    }
  }

  /** The first choice is the default. */
  async choose<const Value>(message: string, choices: Choice<Value>[]): Promise<Value | undefined> {
    const index = await this.#step("menu", (io) => select({ ...io, message, options: byIndex(choices) }));
    return index === undefined ? undefined : choices[index]?.value;
  }

  /** The chosen values, in the order offered. */
  async chooseSeveral<Value>(message: string, choices: Choice<Value>[], ticked: Value[]): Promise<Value[] | undefined> {
    const initialValues = choices.flatMap(({ value }, index) => (ticked.includes(value) ? index : []));
    const options = { message, options: byIndex(choices), initialValues, required: false };
    const chosen = await this.#step("menu", (io) => multiselect({ ...io, ...options }));
    return chosen && choices.filter((_, index) => chosen.includes(index)).map(({ value }) => value);
  }

  write(message: string, initialValue?: string): Promise<string | undefined> {
    return this.#step("text", (io) => text({ ...io, message, initialValue }));
  }

  async #step<Value>(
    kind: "menu" | "text",
    run: (io: CommonOptions) => Promise<Value>,
  ): Promise<Exclude<Value, symbol> | undefined> {
    if (!this.#settled) await this.keyboard.quiet(this.signal);
    this.#settled = true;
    this.signal.throwIfAborted();
    const input = this.keyboard.keys(kind);
    // An abort is sent as Escape. If clack were given the signal, it would leave the menu on the screen as if still
    // open.
    const close = (): boolean => input.emit("keypress", undefined, { name: "escape" });
    this.signal.addEventListener("abort", close);
    const value = await run({ input, output: withSize(this.screen.output) });
    this.signal.removeEventListener("abort", close);
    this.signal.throwIfAborted();
    return typeof value === "symbol" ? undefined : (value as Exclude<Value, symbol>);
  }

  #row(margin: string, text: string): void {
    this.screen.output.write(`${this.screen.paint("gray", margin)}  ${text}\n`);
  }
}

const byIndex = (choices: Choice<unknown>[]): Choice<number>[] => choices.map(({ label }, value) => ({ value, label }));

/** A terminal that nobody has given a size reports no columns, and clack would then put one character on a row. */
function withSize(output: TerminalOutput): Writable {
  if (output.columns !== 0 && output.rows !== 0) return output;
  return new Writable({
    write(chunk, _encoding, done) {
      output.write(chunk);
      done();
    },
  });
}
