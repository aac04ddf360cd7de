import { TerminalText } from "../../../base/text/terminal-text.js";
import { BoundedText } from "./bounded-text.js";

const GAP_ADVICE = " The host did not keep them. To see them, redirect the output to a file.";
/** Small pieces are joined up to this length, which bounds their number unless the two streams take turns. */
const PIECE_CHARS = 4096;
/** The memory that a piece takes besides its text, in characters. */
const PIECE_COST = 32;

export type StreamName = "stdout" | "stderr";
export type Streams = Record<StreamName, string>;

/** Characters kept of each stream: for programs, and in the text for the model. */
export interface OutputLimits {
  maxOutputChars: number;
  maxTextChars: number;
}

/** What a command has printed from some position on. A position counts the characters of both streams. */
export interface Reading {
  /** For programs. */
  raw: Streams;
  /** As a terminal would show it, for the model. */
  shown: Streams;
  next: number;
  /** Characters after the position that are no longer kept. */
  lost?: number;
}

/** A command's output, in bounded memory. */
export interface Output {
  /** The position of its end. */
  readonly length: number;
  read(from: number): Promise<Reading>;
}

/** The output of a command that has no terminal. */
export class PipedOutput implements Output {
  length = 0;
  readonly #whole: Transcript;
  /** The latest output in order of arrival, from which a later position is read. */
  readonly #recent: { stream: StreamName; text: string }[] = [];
  #recentChars = 0;

  constructor(
    private readonly limits: OutputLimits,
    private readonly keepsRecent: boolean,
  ) {
    this.#whole = new Transcript(limits);
  }

  append(stream: StreamName, text: string): void {
    this.length += text.length;
    this.#whole.append(stream, text);
    if (!this.keepsRecent) return;
    const recent = this.#recent;
    const last = recent.at(-1);
    if (last?.stream === stream && last.text.length < PIECE_CHARS) last.text += text;
    else recent.push({ stream, text });
    this.#recentChars += text.length;
    while (recent.length > 1 && this.#recentChars + recent.length * PIECE_COST > 2 * this.limits.maxTextChars) {
      this.#recentChars -= recent.shift()?.text.length ?? 0;
    }
  }

  async read(from: number): Promise<Reading> {
    if (from === 0) return this.#whole.reading(this.length);
    const part = new Transcript(this.limits);
    const oldest = this.length - this.#recentChars;
    let position = oldest;
    for (const { stream, text } of this.#recent) {
      if (position + text.length > from) part.append(stream, text.slice(Math.max(0, from - position)).toWellFormed());
      position += text.length;
    }
    return { ...part.reading(this.length), lost: Math.max(0, oldest - from) };
  }
}

/** Both streams, as printed and as shown. */
class Transcript {
  readonly #streams: Record<StreamName, { raw: BoundedText; shown: TerminalText }>;

  constructor({ maxOutputChars, maxTextChars }: OutputLimits) {
    const stream = () => ({ raw: new BoundedText(maxOutputChars), shown: new TerminalText(maxTextChars, GAP_ADVICE) });
    this.#streams = { stdout: stream(), stderr: stream() };
  }

  append(stream: StreamName, text: string): void {
    this.#streams[stream].raw.append(text);
    this.#streams[stream].shown.append(text);
  }

  reading(next: number): Reading {
    const { stdout, stderr } = this.#streams;
    return {
      raw: { stdout: stdout.raw.toString(), stderr: stderr.raw.toString() },
      shown: { stdout: stdout.shown.toString(), stderr: stderr.shown.toString() },
      next,
    };
  }
}
