import type { RawFrame } from "../base/codec/codec.js";
import { codecs } from "../base/codec/index.js";
import { checkDuration, checkFlag, checkOptions } from "../base/options.js";
import type { Socket } from "../base/wire/socket.js";
import { ToolferryError } from "../protocol/errors.js";
import { clientShapes, serverShapes } from "../protocol/frame-shapes.js";
import type { Frame } from "../protocol/frames.js";
import type { Transport } from "../server/transport/transport.js";
import { type Faults, MemorySocket } from "./memory-socket.js";

/** The direction in which a frame travels. */
export type Direction = "toServer" | "toClient";

/** How {@link Network.cut} breaks a connection. */
export interface CutOptions {
  /** Neither end is told, as when a laptop leaves its network. The heartbeat detects the loss. */
  silent?: boolean;
  /** New connections fail, or hang if the cut is `silent`, until {@link Network.restore}. */
  stayDown?: boolean;
}

const FRAMES = { toServer: clientShapes, toClient: serverShapes };
const ORIGIN = { headers: {}, remoteAddress: "127.0.0.1" };

interface Drop {
  type: string | undefined;
  dropped(frame: Frame): void;
}

/**
 * The simulated network between one client and the server. Its faults outlast reconnections, and touch no other client.
 */
export class Network {
  readonly #transport: Transport;
  readonly #sockets = new Set<MemorySocket>();
  readonly #delays = { toServer: 0, toClient: 0 };
  readonly #drops: Record<Direction, Drop[]> = { toServer: [], toClient: [] };
  #down: CutOptions | undefined;
  /** Attempts to connect that hang in a silent outage. */
  readonly #hanging = new Set<() => void>();

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Breaks the connection, and loses whatever is on its way. The client then reconnects as on a real network. */
  cut(options: CutOptions = {}): void {
    checkOptions("cut", options, { silent: checkFlag, stayDown: checkFlag });
    if (options.stayDown) this.#down = { ...options };
    for (const socket of this.#sockets) socket.sever(options.silent ?? false);
  }

  /** Ends a `stayDown`. The client comes back with its next attempt. */
  restore(): void {
    this.#down = undefined;
    for (const proceed of this.#hanging) proceed();
  }

  /** Delays all that is sent from now on, in one direction or in both, and keeps its order. 0 ends the delay. */
  delay(ms: number, direction?: Direction): void {
    checkDuration("delay: ms", ms ?? Number.NaN, 0);
    if (direction !== undefined) checkDirection("delay", direction);
    if (direction !== "toClient") this.#delays.toServer = ms;
    if (direction !== "toServer") this.#delays.toClient = ms;
  }

  /**
   * Loses the next frame in that direction, or the next of that type, and resolves with it. A real socket loses a
   * frame only as it breaks, so nothing repairs the loss until you `cut`.
   * @example
   * const lost = network.dropNext("toServer", "ReplyToTool");
   * const outcome = conversation.dispatch(call);
   * await lost;
   * network.cut();
   */
  dropNext<Type extends Frame["type"]>(direction: Direction, type?: Type): Promise<Extract<Frame, { type: Type }>> {
    checkDirection("dropNext", direction);
    const types = Object.keys(FRAMES[direction]);
    if (type !== undefined && !types.includes(type)) {
      throw new TypeError(`dropNext: no "${type}" frame travels ${direction}. Those that do are ${types.join(", ")}.`);
    }
    return new Promise((resolve) => this.#drops[direction].push({ type, dropped: resolve as Drop["dropped"] }));
  }

  /** @internal */
  async open(protocol: string, signal: AbortSignal): Promise<Socket> {
    while (this.#down?.silent && !signal.aborted) await this.#hang(signal);
    if (this.#down || signal.aborted) throw new ToolferryError("unreachable", "Cannot connect: the network is down.");
    const [client, server] = [this.#socket(protocol, "toServer"), this.#socket(protocol, "toClient")];
    client.join(server);
    this.#transport.accept(server, ORIGIN);
    return client;
  }

  #hang(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const proceed = (): void => {
        this.#hanging.delete(proceed);
        signal.removeEventListener("abort", proceed);
        resolve();
      };
      this.#hanging.add(proceed);
      signal.addEventListener("abort", proceed);
    });
  }

  #socket(protocol: string, direction: Direction): MemorySocket {
    const faults: Faults = {
      delayMs: () => this.#delays[direction],
      filter: (data) => this.#filter(this.#drops[direction], protocol, data),
    };
    const socket = new MemorySocket(protocol, faults, () => this.#sockets.delete(socket));
    this.#sockets.add(socket);
    return socket;
  }

  /** Removes the frames that `dropNext` asked for from a message, which may hold several frames. */
  #filter(drops: Drop[], protocol: string, data: Uint8Array | string): Uint8Array | string | undefined {
    if (drops.length === 0) return data;
    const codec = protocol === codecs.json.subprotocol ? codecs.json : codecs.msgpack;
    const frames = codec.decode(data, this.#transport.limits) as Frame[];
    const left: RawFrame[] = [];
    for (const frame of frames) {
      const index = drops.findIndex(({ type = frame.type }) => type === frame.type);
      if (index < 0) left.push(frame);
      else drops.splice(index, 1)[0]?.dropped(frame);
    }
    if (left.length === frames.length) return data;
    return left.length > 0 ? codec.encode(left) : undefined;
  }
}

function checkDirection(owner: string, direction: Direction): void {
  if (!Object.hasOwn(FRAMES, direction)) throw new TypeError(`${owner}: direction must be "toServer" or "toClient".`);
}
