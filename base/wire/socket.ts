/** What a socket reports to its owner. */
export interface SocketEvents {
  message(data: Uint8Array, binary: boolean): void;
  message(data: string, binary: false): void;
  closed(code: number, reason: string): void;
}

/** An open WebSocket, as much of it as toolferry needs. */
export interface Socket {
  /** The subprotocol agreed on. */
  readonly protocol: string;
  /** Bytes that were sent but have not yet left this process. */
  readonly unsentBytes: number;
  /** Grows as anything arrives, even part of a message, where the platform can tell. */
  readonly bytesRead: number;
  /** Writes to this socket cost nothing, so frames do not wait a turn of the event loop to be batched. */
  readonly inMemory?: boolean;
  start(events: SocketEvents): void;
  /**
   * Sockets that can tell call `written` once the data has left this process. Given `written`, a socket may alter
   * `data`.
   */
  send(data: Uint8Array | string, binary: boolean, written?: () => void): void;
  /** Calls back once, when `unsentBytes` has fallen from a high value. */
  whenDrained(callback: () => void): void;
  close(code: number, reason: string): void;
  /** Drops the socket without waiting for the peer. */
  terminate(): void;
}

/** The part of the `ws` package's WebSocket that {@link NodeSocket} uses. */
interface Ws {
  readonly protocol: string;
  readonly bufferedAmount: number;
  on(event: "message", handler: (data: Uint8Array, binary: boolean) => void): unknown;
  on(event: "close", handler: (code: number, reason: object) => void): unknown;
  on(event: "error", handler: (error: Error & { code?: string }) => void): unknown;
  send(data: Uint8Array | string, options: { binary: boolean }, written?: () => void): void;
  close(code: number, reason: string): void;
  terminate(): void;
}

/** The TCP or TLS stream beneath the WebSocket. */
interface Stream {
  readonly bytesRead: number;
  once(event: "drain", handler: () => void): unknown;
}

const BINARY = { binary: true };
const TEXT = { binary: false };

/** A socket on the `ws` package, which both sides use in Node. */
export class NodeSocket<W extends Ws, S extends Stream> implements Socket {
  constructor(
    protected readonly ws: W,
    protected readonly stream: S,
  ) {}

  get protocol(): string {
    return this.ws.protocol;
  }

  get unsentBytes(): number {
    return this.ws.bufferedAmount;
  }

  get bytesRead(): number {
    return this.stream.bytesRead;
  }

  start(events: SocketEvents): void {
    this.ws.on("message", (data, binary) => events.message(data, binary));
    this.ws.on("close", (code, reason) => events.closed(code, String(reason)));
    // After an error ws has already sent a close frame. The owner need not wait for the peer to answer it.
    this.ws.on("error", (error) => events.closed(/_LENGTH$/.test(error.code ?? "") ? 1009 : 1006, error.message));
  }

  send(data: Uint8Array | string, binary: boolean, written?: () => void): void {
    this.ws.send(data, binary ? BINARY : TEXT, written);
  }

  whenDrained(callback: () => void): void {
    this.stream.once("drain", callback);
  }

  close(code: number, reason: string): void {
    this.ws.close(code, reason);
  }

  terminate(): void {
    this.ws.terminate();
  }
}
