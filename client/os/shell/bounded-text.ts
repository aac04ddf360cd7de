/** Text that may grow without end, of which only the start and the end are kept. */
export class BoundedText {
  #head = "";
  #tail = "";
  #length = 0;
  readonly #headLimit: number;
  readonly #tailLimit: number;

  constructor(limit: number) {
    this.#headLimit = Math.floor(limit / 2);
    this.#tailLimit = Math.floor(limit) - this.#headLimit;
  }

  append(text: string): void {
    const room = this.#headLimit - this.#head.length;
    this.#length += text.length;
    this.#head += text.slice(0, room);
    this.#tail += text.slice(room);
    // Trimming copies the tail, so the tail may grow to twice its limit first.
    if (this.#tail.length > 2 * this.#tailLimit) this.#tail = this.#tail.slice(-this.#tailLimit);
  }

  /** All the text if it fits. Otherwise its two ends, cut between characters, around a line that says what is missing. */
  toString(): string {
    if (this.#length <= this.#headLimit + this.#tailLimit) return this.#head + this.#tail;
    const head = this.#head.replace(/[\ud800-\udbff]$/, "");
    const tail = this.#tail.slice(-this.#tailLimit).replace(/^[\udc00-\udfff]/, "");
    const missing = this.#length - head.length - tail.length;
    return `${head}\n[... ${missing} characters omitted. To see them, redirect the output to a file. ...]\n${tail}`;
  }
}
