import type { IMarker, Terminal } from "@xterm/headless";
import { excerpt } from "../../../../base/text/excerpt.js";
import { BoundedText } from "../bounded-text.js";
import type { Output, OutputLimits, Reading } from "../output.js";

export const COLUMNS = 120;
export const ROWS = 40;
/** The rows kept above the screen. Each takes about 1.5 KB. */
const SCROLLBACK = 2000;
/** The latest positions that can be read from. An older one gives all that is kept. */
const MAX_SNAPSHOTS = 16;
const SCROLLED_OFF = `[Only the last ${SCROLLBACK} rows are kept. To see more, redirect the output to a file.]\n`;

/** The screen as it was reported. Rows above it could no longer change. */
interface Snapshot {
  /** Follows the screen's top row as it scrolls up. Absent on the alternate screen, which full-screen programs use. */
  top: IMarker | undefined;
  rows: string[];
}

/** The output of a command that has a terminal: the text on an emulated screen, and above it. */
export class ScreenOutput implements Output {
  length = 0;
  readonly #terminal: Terminal;
  readonly #snapshots = new Map<number, Snapshot>();

  /** @param reply Takes the terminal's answers to a program's queries, such as where the cursor is. */
  constructor(
    Emulator: typeof Terminal,
    private readonly limits: OutputLimits,
    reply: (text: string) => void,
  ) {
    const size = { cols: COLUMNS, rows: ROWS, scrollback: SCROLLBACK };
    this.#terminal = new Emulator({ ...size, allowProposedApi: true, logLevel: "off" });
    this.#terminal.onData(reply);
  }

  /** Calls `drawn` once the text is on the screen. */
  append(text: string, drawn: () => void): void {
    this.length += text.length;
    this.#terminal.write(text, drawn);
  }

  /** The lines from the first that has changed since `from`. On the alternate screen, all of them if any has. */
  read(from: number): Promise<Reading> {
    const next = this.length;
    return new Promise((resolve) => {
      this.#terminal.write("", () => {
        const text = this.#textSince(this.#snapshots.get(from));
        this.#remember(next);
        const { maxOutputChars, maxTextChars } = this.limits;
        const raw = new BoundedText(maxOutputChars);
        raw.append(text);
        const shown = text.length > maxTextChars ? excerpt(text, maxTextChars) : text;
        resolve({ raw: { stdout: raw.toString(), stderr: "" }, shown: { stdout: shown, stderr: "" }, next });
      });
    });
  }

  #textSince(snapshot: Snapshot | undefined): string {
    const buffer = this.#terminal.buffer.active;
    const alternate = buffer.type === "alternate";
    const top = alternate ? (snapshot?.top ? -1 : 0) : (snapshot?.top?.line ?? -1);
    if (!snapshot || top < 0) return (buffer.baseY >= SCROLLBACK ? SCROLLED_OFF : "") + this.#text(0);
    const changed = this.#rows(top).findIndex((row, index) => row !== (snapshot.rows[index] ?? ""));
    if (changed < 0) return "";
    let first = alternate ? 0 : top + changed;
    while (first > 0 && buffer.getLine(first)?.isWrapped) first--;
    return this.#text(first);
  }

  /** The rows from `first` on, with those that the terminal wrapped joined again. */
  #text(first: number): string {
    const buffer = this.#terminal.buffer.active;
    const parts = this.#rows(first).map((row, index) =>
      buffer.getLine(first + index + 1)?.isWrapped ? row : `${row}\n`,
    );
    return parts.join("").trimEnd();
  }

  #rows(first: number): string[] {
    const buffer = this.#terminal.buffer.active;
    const row = (index: number) => buffer.getLine(first + index)?.translateToString(true) ?? "";
    return Array.from({ length: buffer.length - first }, (_, index) => row(index));
  }

  #remember(position: number): void {
    if (position === 0 || this.#snapshots.has(position)) return;
    const buffer = this.#terminal.buffer.active;
    const top = buffer.type === "normal" ? this.#terminal.registerMarker(-buffer.cursorY) : undefined;
    const [oldest] = this.#snapshots.set(position, { top, rows: this.#rows(buffer.baseY) });
    if (!oldest || this.#snapshots.size <= MAX_SNAPSHOTS) return;
    oldest[1].top?.dispose();
    this.#snapshots.delete(oldest[0]);
  }
}
