import { visibleLine } from "../../base/visible-text.js";
import { describeThrown } from "../../protocol/errors.js";
import { Dialog } from "./dialog.js";
import { Keyboard, type TerminalInput } from "./keyboard.js";
import { STYLES, type Style, type TerminalOutput } from "./output.js";
import { PromptQueue } from "./prompt-queue.js";

const MAX_HELD_LINES = 1000;

/** One queue for each input stream, so that the prompts of several listeners take turns too. */
const queues = new WeakMap<TerminalInput, PromptQueue>();

/** A terminal that prompts and log lines share. */
export class Screen {
  readonly #queue: PromptQueue;
  /** Log lines held while a prompt is open, since they would scroll away what the person is deciding on. */
  #held: string[] | undefined;
  #dropped = 0;
  #open: Promise<unknown> | undefined;

  constructor(
    private readonly input: TerminalInput,
    readonly output: TerminalOutput,
    private readonly onInterrupt: () => void,
  ) {
    this.#queue = queues.get(input) ?? new PromptQueue();
    queues.set(input, this.#queue);
  }

  get interactive(): boolean {
    return this.input.isTTY === true && this.output.isTTY === true;
  }

  /** How many prompts are queued behind the open one. */
  get waiting(): number {
    return this.#queue.waiting;
  }

  paint(style: Style | undefined, text: string): string {
    return style && this.output.hasColors?.() ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text;
  }

  /** Prints a line that is safe to show, now or when the open prompt closes. */
  log(line: string): void {
    if (!this.#held) this.output.write(`${line}\n`);
    else if (this.#held.length < MAX_HELD_LINES) this.#held.push(line);
    else this.#dropped++;
  }

  /** Resolves when the open prompt, if there is one, has closed. */
  async idle(): Promise<void> {
    await Promise.allSettled([this.#open]);
  }

  /** Waits for the terminal, then runs `ask` on it. Rejects on `signal`, on Ctrl-C and when the input ends. */
  async prompt<Answer>(signal: AbortSignal, ask: (dialog: Dialog) => Promise<Answer>): Promise<Answer> {
    await this.#queue.enter(signal);
    try {
      signal.throwIfAborted();
      const open = this.#hold(signal, ask);
      this.#open = open;
      return await open;
    } finally {
      this.#queue.leave();
    }
  }

  async #hold<Answer>(signal: AbortSignal, ask: (dialog: Dialog) => Promise<Answer>): Promise<Answer> {
    const closing = new AbortController();
    const interruption = new Error("The person pressed Ctrl-C.");
    const keyboard = new Keyboard(this.input, {
      interrupted: () => closing.abort(interruption),
      ended: () => closing.abort(new Error("The terminal has closed.")),
    });
    const withdraw = (): void => closing.abort(signal.reason);
    signal.addEventListener("abort", withdraw);
    const held: string[] = [];
    this.#held = held;
    const dialog = new Dialog(this, keyboard, closing.signal);
    try {
      const answer = await ask(dialog);
      dialog.end("");
      return answer;
    } catch (thrown) {
      const why = thrown === interruption ? "" : ` ${visibleLine(describeThrown(thrown), 200)}`;
      dialog.end(`Closed without an answer.${why}`);
      throw thrown;
    } finally {
      signal.removeEventListener("abort", withdraw);
      keyboard.release();
      this.#held = undefined;
      if (this.#dropped > 0) held.push(`${this.#dropped} more lines came during the prompt, and were not kept.`);
      this.#dropped = 0;
      for (const line of held) this.log(line);
      // `onInterrupt` comes last, because it may end the process, and the terminal's mode must be restored first.
      if (closing.signal.reason === interruption) this.onInterrupt();
    }
  }
}
