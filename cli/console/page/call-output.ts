import { visibleLine } from "../../../base/visible-text.js";
import type { Block, ImageBlock } from "../../../client/index.js";
import { isRecord } from "../../../protocol/value.js";
import { element, fill } from "./element.js";
import { clipped, detached, jsonText, MAX_SHOWN_CHARS, outputText } from "./shown-text.js";

/** The image types shown. SVG is left out: opened in a tab of its own, it could run scripts on this origin. */
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const HOLE = "[Output may be missing here]\n";
const MAX_IMAGES = 8;
const MAX_IMAGE_BYTES = 10_000_000;

/** What a call has printed so far, and then its result. */
export class CallOutput {
  readonly root = element("div", "output");
  imageBytes = 0;
  readonly #text = element("pre", { tabIndex: 0, role: "group", ariaLabel: "Output" });
  readonly #urls: string[] = [];
  #streamed = "";
  #cut = false;
  /** Whether output may have been lost since the last that came. */
  #hole = false;
  /** The `progressSeq` of the last update. */
  #seq = 0;
  #frame: number | undefined;

  progress(update: unknown, seq = this.#seq + 1): void {
    if (seq !== this.#seq + 1) this.markHole();
    this.#seq = seq;
    if (this.#hole && this.#streamed === "") this.#cut = true;
    this.#hole = false;
    this.#append(progressText(update));
  }

  /** Progress that was lost or dropped is not sent again, so the place where some may be missing is marked. */
  markHole(): void {
    if (!this.#hole && this.#streamed !== "") this.#append(this.#streamed.endsWith("\n") ? HOLE : `\n${HOLE}`);
    this.#hole = true;
  }

  #append(text: string): void {
    this.#streamed += text;
    if (this.#streamed.length > MAX_SHOWN_CHARS) {
      this.#streamed = detached(this.#streamed.slice(-MAX_SHOWN_CHARS));
      this.#cut = true;
    }
    // However fast updates come, they are drawn once a frame.
    this.#frame ??= requestAnimationFrame(() => this.#drawStream());
  }

  finish(text: string, content: Block[]): void {
    const images = content.filter((block) => block.type === "image");
    const streamed = this.#streamText();
    this.release();
    this.#text.textContent = outputText(clipped(text)).trimEnd();
    // A command's result repeats what it streamed. Other progress is worth keeping.
    const lastPiece = this.#streamed.split(HOLE).findLast((piece) => piece.trim() !== "") ?? "";
    const repeated = text.includes(lastPiece.slice(-200).trim());
    this.#streamed = "";
    fill(this.root, [
      !repeated && element("details", "more", element("summary", "", "Progress"), element("pre", "", streamed)),
      text !== "" && this.#text,
      ...images.slice(0, MAX_IMAGES).map((image) => this.#image(image)),
      images.length > MAX_IMAGES && element("p", "quiet", `${images.length - MAX_IMAGES} more images are not shown.`),
    ]);
  }

  release(): void {
    if (this.#frame !== undefined) cancelAnimationFrame(this.#frame);
    this.#frame = undefined;
    for (const url of this.#urls.splice(0)) URL.revokeObjectURL(url);
    this.imageBytes = 0;
  }

  #streamText(): string {
    return (this.#cut ? "[Earlier output is not shown]\n" : "") + outputText(this.#streamed).trimEnd();
  }

  #drawStream(): void {
    this.#frame = undefined;
    const text = this.#text;
    const following = text.scrollHeight - text.scrollTop - text.clientHeight < 24;
    text.textContent = this.#streamText();
    if (!text.parentNode) this.root.append(text);
    if (following) text.scrollTop = text.scrollHeight;
  }

  #image({ mimeType, data }: ImageBlock): HTMLElement {
    const about = `${visibleLine(mimeType, 64)}, ${data.length.toLocaleString("en")} bytes`;
    if (!IMAGE_TYPES.includes(mimeType) || this.imageBytes + data.length > MAX_IMAGE_BYTES) {
      return element("p", "quiet", `An image is not shown (${about}).`);
    }
    const src = URL.createObjectURL(new Blob([data.slice()], { type: mimeType }));
    this.#urls.push(src);
    this.imageBytes += data.length;
    return element("img", { src, alt: `Image in the result (${about})` });
  }
}

function progressText(update: unknown): string {
  if (typeof update === "string") return update;
  const streams = isRecord(update) ? [update.stdout, update.stderr].filter((piece) => typeof piece === "string") : [];
  return streams.length > 0 ? streams.join("") : `${jsonText(update).replace(/\n */g, " ")}\n`;
}
