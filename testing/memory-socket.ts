import type { SocketEvents } from "../base/wire/socket.js";
import type { ServerSocket } from "../server/transport/connection.js";

/** The close code that a WebSocket reports when it ends with no close frame. */
const ABNORMAL = 1006;

type Packet =
  | { kind: "message"; data: Uint8Array | string; binary: boolean }
  | { kind: "ping" | "pong" }
  | { kind: "close"; code: number; reason: string };

/** The delay and loss applied to the traffic in one direction. */
export interface Faults {
  delayMs(): number;
  /** The message without its dropped frames, or `undefined` if all were dropped. */
  filter(data: Uint8Array | string): Uint8Array | string | undefined;
}

// Defers work to a microtask, which runs under any fake timers and before a fake clock fires its next timer.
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
  /**
   * The packets on their way to this end, in order. A packet with a timer is not due yet, and holds up those behind it.
   */
  #arriving: { packet: Packet; timer: ReturnType<typeof setTimeout> | undefined }[] = [];

  constructor(
    readonly protocol: string,
    private readonly faults: Faults,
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
    const left = this.faults.filter(data);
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

  // There is no send buffer to drain. Pausing does nothing, since the server itself queues what arrives while it is
  // paused.
  whenDrained(callback: () => void): void {
    soon(callback);
  }
  pause(): void {}
  resume(): void {}

  /** Drops the packets on their way to this end, and all that this end sends from now on. */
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
    const delayMs = this.faults.delayMs();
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
    // A socket that is cut before `start` has no event handlers yet, so its close is reported once `start` is called.
    if (this.#events) soon(report);
    else this.#onStart = report;
  }
}
