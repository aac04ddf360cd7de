import { once } from "node:events";
import { createServer, type Server as HttpServer, type IncomingMessage, STATUS_CODES } from "node:http";
import type { Server as HttpsServer } from "node:https";
import type { AddressInfo, Socket as TcpSocket } from "node:net";
import type { Duplex } from "node:stream";
import { type ServerOptions, WebSocket, WebSocketServer } from "ws";
import { codecs } from "../../base/codec/index.js";
import { NodeSocket } from "../../base/wire/socket.js";
import { closeCodes } from "../../protocol/close-codes.js";
import { overLimit } from "../../protocol/limits.js";
import type { Connection, ServerSocket } from "./connection.js";
import type { Exposure } from "./exposure.js";
import type { Transport } from "./transport.js";

const SUBPROTOCOLS = Object.values(codecs).map((codec) => codec.subprotocol);
/** How long a peer has to answer a close frame. */
const CLOSE_TIMEOUT_MS = 1000;
/** Beyond this a peer that pings without reading gets no more pongs. */
const MAX_PONG_BACKLOG = 4 * 1024 * 1024;
/** What a WebSocket frame's header can add to its payload. */
const FRAME_HEADER_BYTES = 14;

/** The path that each of our upgrade listeners takes, whichever tool server it belongs to. */
const attachedPaths = new WeakMap<object, string>();

/** What fits in Node's pool of small buffers. */
const MAX_COPIED_BYTES = 4000;
const FINAL_BINARY_FRAME = 0x82;

class AcceptedSocket extends NodeSocket<WebSocket, TcpSocket> implements ServerSocket {
  /**
   * Writes a small message's frame in one piece. `ws.send` writes the header and the payload apart, which adds about 7%
   * to the latency of one call (`npm run bench -- latency`).
   */
  override send(data: Uint8Array | string, binary: boolean, written?: () => void): void {
    const { length } = data;
    const plain = binary && !written && typeof data !== "string" && this.ws.readyState === WebSocket.OPEN;
    // Bun replaces the ws package with a WebSocket that does not write to this stream.
    const sharesStream = (this.ws as { _socket?: unknown })._socket === this.stream;
    if (!plain || !sharesStream || length > MAX_COPIED_BYTES) return super.send(data, binary, written);
    const frame = Buffer.allocUnsafe(length + (length < 126 ? 2 : 4));
    frame[0] = FINAL_BINARY_FRAME;
    frame[1] = Math.min(length, 126);
    if (length >= 126) frame.writeUInt16BE(length, 2);
    frame.set(data, frame.length - length);
    this.stream.write(frame);
  }

  ping(): void {
    this.ws.ping();
  }

  pause(): void {
    this.ws.pause();
  }

  resume(): void {
    this.ws.resume();
  }
}

/** Pings and pongs take their turn like messages, or a flood of them would go round the scheduler. */
function takeControlFrames(ws: WebSocket, connection: Connection): void {
  ws.on("pong", (data) => connection.inTurn(data.length, () => {}));
  ws.on("ping", (data) =>
    connection.inTurn(data.length, () => {
      if (ws.bufferedAmount < MAX_PONG_BACKLOG) ws.pong(data);
    }),
  );
}

/** Turns HTTP upgrades into connections, on a server of its own or on the application's. */
export class Endpoint {
  readonly #sockets: WebSocketServer;
  readonly #own: HttpServer[] = [];
  readonly #detach = new Set<() => void>();

  constructor(
    private readonly transport: Transport,
    private readonly exposure: Exposure,
  ) {
    const tooLarge = overLimit("A message", "maxMessageBytes", transport.limits);
    this.#sockets = new WebSocketServer({
      // ws closes on a long message by itself, and gives no reason.
      WebSocket: class extends WebSocket {
        override close(code?: number, reason?: string | Buffer): void {
          super.close(code, reason ?? (code === closeCodes.message_too_large ? tooLarge : undefined));
        }
      },
      noServer: true,
      maxPayload: transport.limits.maxMessageBytes,
      autoPong: false,
      closeTimeout: CLOSE_TIMEOUT_MS,
      handleProtocols: (offered) => [...offered].find((protocol) => SUBPROTOCOLS.includes(protocol)) ?? false,
    } as ServerOptions);
  }

  async listen(port: number, host: string): Promise<{ url: string; port: number }> {
    const problem = this.exposure.bindProblem(host);
    if (problem) throw new Error(problem);
    const { helloTimeoutMs } = this.transport.limits;
    const timeouts = {
      headersTimeout: helloTimeoutMs,
      requestTimeout: helloTimeoutMs,
      connectionsCheckingInterval: 1000,
    };
    const server = createServer(timeouts, (_request, response) => {
      response.writeHead(426, { "content-type": "text/plain", connection: "close" });
      response.end("This is a toolferry server. Connect with a WebSocket.\n");
    });
    this.#own.push(server);
    server.on("upgrade", (request, socket, head) => this.upgrade(request, socket, head));
    await once(server.listen(port, host), "listening");
    const address = server.address() as AddressInfo;
    return { url: `ws://${urlHost(address)}:${address.port}`, port: address.port };
  }

  /** Returns a function that stops taking upgrades from `server`. */
  attach(server: HttpServer | HttpsServer, path: string): () => void {
    const bindProblem = (): string | undefined => {
      const address = server.address();
      return address === null
        ? undefined
        : this.exposure.bindProblem(typeof address === "string" ? address : address.address);
    };
    const problem = bindProblem();
    if (problem) throw new Error(problem);
    const paths = (): (string | undefined)[] => server.listeners("upgrade").map((each) => attachedPaths.get(each));
    if (paths().includes(path)) throw new Error(`attach: a tool server is attached at "${path}" already.`);
    const onListening = (): void => {
      const late = bindProblem();
      if (!late) return;
      detach();
      server.emit("error", new Error(late));
    };
    const onUpgrade = (request: IncomingMessage, socket: Duplex, head: Buffer): void => {
      const asked = request.url?.split("?")[0];
      if (asked === path) return this.upgrade(request, socket, head);
      // Node leaves an upgrade unanswered once there is any listener. If all are tool servers', the first one refuses it.
      const all = paths();
      if (all[0] === path && all.every((each) => each !== undefined && each !== asked)) {
        reject(socket, 404, "There is no WebSocket at this path.");
      }
    };
    attachedPaths.set(onUpgrade, path);
    const detach = (): void => {
      server.off("upgrade", onUpgrade).off("listening", onListening);
      this.#detach.delete(detach);
    };
    server.on("upgrade", onUpgrade).prependListener("listening", onListening);
    this.#detach.add(detach);
    return detach;
  }

  /** Stops taking sockets, and resolves when those that are closing have closed. */
  async close(): Promise<void> {
    for (const detach of this.#detach) detach();
    const servers = this.#own.splice(0).map((server) => {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      return closed;
    });
    await Promise.all([...servers, new Promise((resolve) => this.#sockets.close(resolve))]);
  }

  upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    const problem = this.exposure.requestProblem(request);
    if (problem) {
      this.transport.log.warn({ remoteAddress: request.socket.remoteAddress, reason: problem }, "upgrade refused");
      return reject(stream, 403, problem);
    }
    const offered = request.headers["sec-websocket-protocol"]?.split(",").map((protocol) => protocol.trim());
    if (offered && !offered.some((protocol) => SUBPROTOCOLS.includes(protocol))) {
      return reject(stream, 400, `This server speaks the subprotocols ${SUBPROTOCOLS.join(" and ")}.`);
    }
    const origin = { headers: request.headers, remoteAddress: request.socket.remoteAddress };
    this.#sockets.handleUpgrade(request, stream, head, (ws) => {
      const { limits } = this.transport;
      const connection = this.transport.accept(new AcceptedSocket(ws, stream as TcpSocket), origin);
      takeControlFrames(ws, connection);
      // ws would buffer a whole message before showing it, so a stranger's bytes are counted as they come.
      let allowance = limits.maxHelloBytes + FRAME_HEADER_BYTES;
      const count = (data: Buffer): void => {
        allowance -= data.length;
        if (!connection.greeted && allowance >= 0) return;
        stream.off("data", count);
        if (!connection.greeted) connection.refuseLongHello();
      };
      stream.on("data", count);
    });
  }
}

function reject(socket: Duplex, status: number, message: string): void {
  const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\nContent-Type: text/plain\r\n`;
  socket.on("error", () => socket.destroy());
  socket.end(`${head}Content-Length: ${Buffer.byteLength(message)}\r\n\r\n${message}`, () => socket.destroy());
}

/** A wildcard is no address to connect to. */
export function urlHost({ address, family }: AddressInfo): string {
  if (address === "0.0.0.0" || address === "::") return "127.0.0.1";
  return family === "IPv6" ? `[${address}]` : address;
}
