import { visibleLine } from "../../base/visible-text.js";
import type { Screen } from "../../client/terminal/screen.js";

const MARKS = {
  note: ["gray", "·"],
  started: ["cyan", "→"],
  good: ["green", "✓"],
  warning: ["yellow", "!"],
  bad: ["red", "✗"],
} as const;

const MAX_LINE_CHARS = 1000;

/** The host's log: one line for each thing that happens. */
export class Activity {
  readonly #running = new Set<Promise<unknown>>();
  #calls = 0;

  constructor(private readonly screen: Screen) {}

  /** Logs one line. `text` may come from a server or a model, so its control characters are made visible. */
  show(kind: keyof typeof MARKS, text: string): void {
    const { screen } = this;
    const [colour, mark] = MARKS[kind];
    const time = new Date().toTimeString().slice(0, 8);
    screen.log(`${screen.paint("gray", time)} ${screen.paint(colour, mark)} ${visibleLine(text, MAX_LINE_CHARS)}`);
  }

  /** Runs a call under a number that pairs its start and end in the log. `idle` waits for the call. */
  track<Result>(run: (number: number) => Promise<Result>): Promise<Result> {
    const running = run(++this.#calls).finally(() => this.#running.delete(running));
    this.#running.add(running);
    return running;
  }

  /** Resolves when the running calls have ended and the last prompt has closed. */
  async idle(): Promise<void> {
    await Promise.allSettled([...this.#running, this.screen.idle()]);
  }
}
