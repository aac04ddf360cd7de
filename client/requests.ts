import type { ToolferryError } from "../protocol/errors.js";
import type { ClientFrame, ServerFrame } from "../protocol/frames.js";

export type Request = ClientFrame<
  "Listen" | "Refresh" | "StandBy" | "Stop" | "GetHistory" | "GetGrants" | "RevokeGrant"
>;
export type Response = ServerFrame<"Listening" | "Refreshed" | "Done">;

interface Pending {
  frame: Request;
  resolve(response: Response | undefined): void;
  reject(error: ToolferryError): void;
}

/** Frames that await the server's answer. Each is sent again on every new connection until it is answered. */
export class Requests {
  readonly #pending = new Map<number, Pending>();
  #issued = 0;

  add(frame: Request): Promise<Response | undefined> {
    const requestId = ++this.#issued;
    frame.requestId = requestId;
    return new Promise((resolve, reject) => this.#pending.set(requestId, { frame, resolve, reject }));
  }

  get frames(): Request[] {
    return [...this.#pending.values()].map(({ frame }) => frame);
  }

  /** Removes a request, for the caller to settle. */
  take(requestId: number | undefined): Pending | undefined {
    const pending = this.#pending.get(requestId ?? 0);
    this.#pending.delete(requestId ?? 0);
    return pending;
  }

  rejectAll(error: ToolferryError, which: (frame: Request) => boolean = () => true): void {
    for (const frame of this.frames) if (which(frame)) this.take(frame.requestId)?.reject(error);
  }
}
