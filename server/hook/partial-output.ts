import { isRecord } from "../../protocol/value.js";

/** The end of each stream is kept, since that is where a command says why it is stuck. */
const MAX_CHARS = 16_384;
const MAX_STREAMS = 8;
const CUT = "[earlier output left out]\n";

/** The output so far of a call, from its `partial` progress updates, in case no result comes. */
export class PartialOutput {
  /** By stream name; plain text has none. */
  readonly #streams = new Map<string | undefined, string>();

  add(update: unknown): void {
    if (typeof update === "string") this.#append(undefined, update);
    else if (isRecord(update)) for (const [name, piece] of Object.entries(update)) this.#append(name, piece);
  }

  get output(): unknown {
    if (this.#streams.size === 0) return undefined;
    return this.#streams.get(undefined) ?? Object.fromEntries(this.#streams);
  }

  #append(name: string | undefined, piece: unknown): void {
    const before = this.#streams.get(name);
    if (typeof piece !== "string" || (name?.length ?? 0) > 64) return;
    if (before === undefined && this.#streams.size >= MAX_STREAMS) return;
    const text = (before ?? "") + piece;
    // Through a Buffer, because a slice alone would keep the whole of a large piece alive.
    this.#streams.set(name, text.length > MAX_CHARS ? CUT + Buffer.from(text.slice(-MAX_CHARS)).toString() : text);
  }
}
