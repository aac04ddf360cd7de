import { setImmediate as nextTurn } from "node:timers/promises";
import { onAbort } from "../../hook/signals.js";

/** The SDK queues whatever it is given, so notifications for a reader who is this far behind are dropped. */
const MAX_UNREAD_BYTES = 1024 * 1024;
/** About the size of a notification's JSON without its text. */
const NOTIFICATION_BYTES = 100;

/**
 * One HTTP request and its response, which may be a long stream. It releases everything that was set up to serve them.
 */
export class Exchange {
  /** The call that this request dispatched, if any, for `finish` to wait for. */
  call: Promise<unknown> | undefined;
  readonly #stop = new AbortController();
  #releases: (() => unknown)[] | undefined = [];
  #unread = 0;

  /** Fires when this request's call should be cancelled. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  onEnd(release: () => unknown): void {
    if (this.#releases) this.#releases.push(release);
    else release();
  }

  /** Whether the reader has room for a notification with this much text. */
  admits(chars = 0): boolean {
    if (!this.#releases || this.#unread > MAX_UNREAD_BYTES) return false;
    this.#unread += chars + NOTIFICATION_BYTES;
    return true;
  }

  /** Ends at once, with no answer. */
  end(): void {
    const releases = this.#releases ?? [];
    this.#releases = undefined;
    for (const release of releases) release();
    this.#stop.abort();
  }

  /** Cancels the call, and ends the exchange once the caller has been told whether the call ran. */
  async finish(): Promise<void> {
    this.#stop.abort();
    await Promise.allSettled([this.call]);
    // The SDK writes the answer a few microtasks after the call has settled.
    await nextTurn();
    this.end();
  }

  /** Returns the response, and ends the exchange when the response has been read or the client has disconnected. */
  async serve(request: Request, respond: () => Promise<Response>): Promise<Response> {
    if (request.signal.aborted) this.end();
    else this.onEnd(onAbort(request.signal, () => this.end()));
    let streaming = false;
    try {
      const response = await respond();
      if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) return response;
      streaming = true;
      return new Response(this.#tracked(response.body.getReader()), response);
    } finally {
      if (!streaming) this.end();
    }
  }

  #tracked(reader: ReadableStreamDefaultReader<Uint8Array>): ReadableStream<Uint8Array> {
    return new ReadableStream({
      // Some servers and proxies hold the headers back until the body begins.
      start: (controller) => controller.enqueue(new TextEncoder().encode(": open\n\n")),
      pull: async (controller) => {
        const { done, value } = await reader.read();
        if (done) {
          this.end();
          return controller.close();
        }
        this.#unread = Math.max(0, this.#unread - value.length);
        controller.enqueue(value);
      },
      cancel: () => this.end(),
    });
  }
}
