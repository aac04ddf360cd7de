import { toJsonText } from "../../../base/codec/json-text.js";

/** Well inside the minute after which proxies commonly drop a silent response. */
const KEEP_ALIVE_MS = 15_000;
/** Progress events are dropped for a reader that is further behind than this. Outcomes are never dropped. */
const MAX_BACKLOG_BYTES = 4 * 1024 * 1024;

const encoder = new TextEncoder();

/**
 * A response of server-sent events. It aborts `hangUp` when the reader disconnects, and ends when `hangUp` is aborted.
 */
export class EventStream {
  readonly response: Response;
  #queue: ReadableStreamDefaultController<Uint8Array> | undefined;
  #missed = 0;
  readonly #keepAlive = setInterval(() => this.#behind() || this.#write(":\n\n"), KEEP_ALIVE_MS).unref();

  constructor(hangUp: AbortController) {
    const body = new ReadableStream<Uint8Array>(
      {
        start: (queue) => {
          this.#queue = queue;
        },
        cancel: () => {
          this.#release();
          hangUp.abort();
        },
      },
      { highWaterMark: MAX_BACKLOG_BYTES, size: (chunk) => chunk.length },
    );
    hangUp.signal.addEventListener("abort", () => this.end());
    const headers = { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" };
    this.response = new Response(body, { headers });
    // Some servers hold the headers back until the first bytes.
    this.#write(":\n\n");
  }

  progress(data: object): void {
    if (this.#behind()) this.#missed++;
    else if (this.#queue) this.#send("progress", toJsonText(data));
  }

  outcome(json: string): void {
    this.#send("outcome", json);
  }

  end(): void {
    this.#release()?.close();
  }

  fail(error: unknown): void {
    this.#release()?.error(error);
  }

  #send(event: string, json: string): void {
    if (this.#missed > 0) this.#write(`event: gap\ndata: {"missed":${this.#missed}}\n\n`);
    this.#missed = 0;
    this.#write(`event: ${event}\ndata: ${json}\n\n`);
  }

  #write(text: string): void {
    this.#queue?.enqueue(encoder.encode(text));
  }

  #behind(): boolean {
    return (this.#queue?.desiredSize ?? 0) <= 0;
  }

  #release(): ReadableStreamDefaultController<Uint8Array> | undefined {
    const queue = this.#queue;
    this.#queue = undefined;
    clearInterval(this.#keepAlive);
    return queue;
  }
}
