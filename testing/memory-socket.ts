import type { SocketEvents } from "../base/wire/socket.js";
import type { ServerSocket } from "../server/transport/connection.js";

/** What a WebSocket reports when it ends with no close frame. */
const ABNORMAL = 1006;

type Packet =
  | { kind: "message"; data: Uint8Array | string; binary: boolean }
  | { kind: "ping" | "pong" }
  | { kind: "close"; code: number; reason: string };

/** What befalls the traffic in one direction. */
export interface Lane {
  delayMs(): number;
  /** What is left of a message, if anything. */
  filter(data: Uint8Array | string): Uint8Array | string | undefined;
}

// Promise jobs run under any fake timers, and finish before a fake clock moves on to its next timer.
const soon = (work: () => void): void => void Promise.resolve().then(work);

/** One end of a WebSocket that never leaves the process. */
export class MemorySocket implements ServerSocket {
  readonly inMemory = true;
  readonly unsentBytes = 0;
  bytesRead = 0;
  #peer: MemorySocket | undefined;
  #events: SocketEvents | undefined;
  #onStart = (): void => this.#read();
  #closing = false;
  #closed = false;
  /** On their way to this end, in order. One that has a timer is not due yet, and holds up those behind it. */
  #arriving: { packet: Packet; timer: ReturnType<typeof setTimeout> | undefined }[] = [];

  constructor(
    readonly protocol: string,
    private readonly lane: Lane,
    private readonly onClosed: () => void,
  ) {}

  join(peer: MemorySocket): void {
    this.#peer = peer;
    peer.#peer = this;
  }

  start(events: SocketEvents): void {
    this.#events = events;
    soon(() => this.#onStart());
  }

  send(data: Uint8Array | string, binary: boolean): void {
    if (this.#closing || !this.#peer) return;
    const left = this.lane.filter(data);
    if (left !== undefined) this.#write({ kind: "message", data: left, binary });
  }

  ping(): void {
    this.#write({ kind: "ping" });
  }

  close(code: number, reason: string): void {
    this.#write({ kind: "close", code, reason });
    this.#closing = true;
  }

  terminate(): void {
    this.close(ABNORMAL, "");
    this.#end(ABNORMAL, "");
  }

  // There is no buffer to fill, and the server holds back by itself what comes while it is paused.
  whenDrained(callback: () => void): void {
    soon(callback);
  }
  pause(): void {}
  resume(): void {}

  /** Loses what is on its way here, and all that is sent from now on. */
  sever(silent: boolean): void {
    this.#peer = undefined;
    this.#discard();
    if (!silent) this.#end(ABNORMAL, "");
  }

  #write(packet: Packet): void {
    const peer = this.#peer;
    if (this.#closing || !peer || peer.#closed) return;
    const due = (): void => {
      entry.timer = undefined;
      peer.#read();
    };
    const delayMs = this.lane.delayMs();
    const entry = { packet, timer: delayMs > 0 ? setTimeout(due, delayMs) : undefined };
    peer.#arriving.push(entry);
    if (delayMs === 0) soon(due);
  }

  #read(): void {
    const events = this.#events;
    for (let next = this.#arriving[0]; events && next && next.timer === undefined; next = this.#arriving[0]) {
      this.#arriving.shift();
      const { packet } = next;
      this.bytesRead++;
      if (packet.kind === "ping") this.#write({ kind: "pong" });
      else if (packet.kind === "close") {
        this.close(packet.code, packet.reason);
        this.#end(packet.code, packet.reason);
      } else if (packet.kind === "message") {
        if (typeof packet.data === "string") events.message(packet.data, false);
        else events.message(packet.data, packet.binary);
      }
    }
  }

  #discard(): void {
    for (const { timer } of this.#arriving.splice(0)) clearTimeout(timer);
  }

  #end(code: number, reason: string): void {
    if (this.#closed) return;
    this.#closing = this.#closed = true;
    this.#discard();
    this.onClosed();
    const report = (): void => this.#events?.closed(code, reason);
    // An end that was cut while it was being handed over has no owner until a few promise jobs later.
    if (this.#events) soon(report);
    else this.#onStart = report;
  }
}
