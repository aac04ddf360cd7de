import { PassThrough, type Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";

/** A terminal's input, such as `process.stdin`. */
export type TerminalInput = Readable & { isTTY?: boolean; isRaw?: boolean; setRawMode?(raw: boolean): unknown };

/** Longer than the gap between the keys of someone who is typing, or holding one down. */
const QUIET_MS = 400;

const CTRL_C = "\x03";
/**
 * The keys that a menu gets: up, down, Enter, Space and Escape. clack also moves on h, j, k and l, so stray typing
 * could choose.
 */
// biome-ignore lint/suspicious/noControlCharactersInRegex: keys are control characters.
const MENU_KEYS = /\x1b[[O][AB]|[\r ]|^\x1b$/g;
/** Ctrl-D and Ctrl-Z, on which readline would stop reading and leave the prompt on the screen. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: keys are control characters.
const STOPPING_KEYS = /[\x04\x1a]/g;

const FILTERS = {
  menu: (keys: string) => keys.match(MENU_KEYS)?.join("") ?? "",
  // A line break that is followed by more text was pasted, and would submit half of the text.
  text: (keys: string) => keys.replace(STOPPING_KEYS, "").replace(/[\r\n]+(?=[^\r\n])/g, " "),
};

/** Reads the terminal's keys during one prompt. Keys that come while no menu or field is open are dropped. */
export class Keyboard {
  readonly #decoder = new StringDecoder();
  readonly #wasRaw: boolean;
  readonly #wasFlowing: boolean;
  #take: ((keys: string) => void) | undefined;

  constructor(
    private readonly input: TerminalInput,
    private readonly events: { interrupted(): void; ended(): void },
  ) {
    this.#wasRaw = input.isRaw === true;
    this.#wasFlowing = input.readableFlowing === true;
    input.on("data", this.#read).on("end", events.ended).on("close", events.ended).on("error", events.ended);
    input.setRawMode?.(true);
    input.resume();
    if (!input.readable) events.ended();
  }

  /** Resolves once no key has come for a moment, so that keys meant for something else are out of the way. */
  quiet(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      if (signal.aborted) return resolve();
      let check: NodeJS.Immediate | undefined;
      // Timers run before input is read. After a stall, `setImmediate` lets waiting keys be read and restart the timer.
      const timer = setTimeout(() => (check = setImmediate(done)), QUIET_MS);
      const done = (): void => {
        clearTimeout(timer);
        clearImmediate(check);
        signal.removeEventListener("abort", done);
        this.#take = undefined;
        resolve();
      };
      signal.addEventListener("abort", done);
      this.#take = () => {
        clearImmediate(check);
        timer.refresh();
      };
    });
  }

  /** A stream of the keys pressed from now on. Each menu or field gets its own, so none inherits another's keys. */
  keys(kind: keyof typeof FILTERS): Readable {
    const stream = new PassThrough();
    this.#take = (keys) => stream.write(FILTERS[kind](keys));
    return stream;
  }

  release(): void {
    const { input, events } = this;
    if (input.readable) input.setRawMode?.(this.#wasRaw);
    input.off("data", this.#read).off("end", events.ended).off("close", events.ended).off("error", events.ended);
    if (!this.#wasFlowing) input.pause();
  }

  readonly #read = (chunk: Buffer | string): void => {
    const keys = this.#decoder.write(chunk);
    if (keys.includes(CTRL_C)) this.events.interrupted();
    else this.#take?.(keys);
  };
}
