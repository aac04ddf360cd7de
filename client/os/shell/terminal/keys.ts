import { writeSync } from "node:fs";
import type { Input } from "../launch.js";

const CTRL_D = "\x04";
/** How soon a write is tried again, when the terminal takes no more until its program reads. */
const RETRY_MS = 10;

/** Types on a pseudoterminal. node-pty's own `write` would block the host while the terminal is full. */
export class Keys implements Input {
  #closed = false;
  #waiting = Buffer.alloc(0);
  #timer: NodeJS.Timeout | undefined;
  #midLine = false;

  /**
   * @param fd The terminal's master end, which does not block.
   * @param isStale Whether `fd` has been closed, so that its number may belong to another file.
   */
  constructor(
    private readonly fd: number,
    private readonly isStale: () => boolean,
  ) {}

  get open(): boolean {
    return !this.#closed && !this.isStale();
  }

  get unsent(): number {
    return this.#waiting.length;
  }

  /** The Enter key sends a carriage return, and programs that read single keys know no other. */
  write(text: string): void {
    if (text !== "") this.#midLine = /\P{Cc}$/u.test(text);
    this.send(text.replace(/\r?\n/g, "\r"));
  }

  /** In the middle of a line, the first Ctrl-D only hands that line over. */
  end(): void {
    this.write(CTRL_D.repeat(this.#midLine ? 2 : 1));
  }

  /** Sends text unchanged. */
  send(text: string): void {
    if (!this.open) return;
    this.#waiting = Buffer.concat([this.#waiting, Buffer.from(text)]);
    if (!this.#timer) this.#flush();
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
  }

  #flush(): void {
    if (!this.open) return;
    try {
      this.#waiting = this.#waiting.subarray(writeSync(this.fd, this.#waiting));
    } catch (thrown) {
      if ((thrown as NodeJS.ErrnoException).code !== "EAGAIN") return this.close();
    }
    this.#timer = this.#waiting.length > 0 ? setTimeout(() => this.#flush(), RETRY_MS) : undefined;
  }
}
