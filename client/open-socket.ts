import NodeWebSocket, * as wsPackage from "ws";
import { NodeSocket, type Socket, type SocketEvents } from "../base/wire/socket.js";
import { ToolferryError } from "../protocol/errors.js";

/** Opens a WebSocket, or gives up when `signal` fires. */
export type OpenSocket = (url: string, protocol: string, signal: AbortSignal) => Promise<Socket>;

/** Settings for the `ws` package, in Node only: `ca`, `cert`, `key`, `agent`, `headers` and the like. */
export type NodeSocketOptions = Record<string, unknown>;

/** In a browser bundle `ws` is a stub, which lacks constants such as `OPEN`. */
const inNode = "OPEN" in NodeWebSocket;

export function socketOpener(nodeOptions: NodeSocketOptions | undefined): OpenSocket {
  return (url, protocol, signal) =>
    inNode ? openInNode(url, protocol, signal, nodeOptions) : openInBrowser(url, protocol, signal);
}

function openInNode(url: string, protocol: string, signal: AbortSignal, options?: NodeSocketOptions): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const ws = new NodeWebSocket(url, protocol, { perMessageDeflate: false, closeTimeout: 1000, ...options } as object);
    signal.addEventListener("abort", () => ws.terminate());
    ws.on("error", (cause) => reject(new ToolferryError("unreachable", `Cannot connect: ${cause.message}`, { cause })));
    ws.once("upgrade", ({ socket }) =>
      ws.once("open", () => resolve(socket ? new DialedSocket(ws, socket) : new BunSocket(ws))),
    );
    ws.once("unexpected-response", (_request, response) => {
      const status = response.statusCode ?? 0;
      let body = "";
      const refuse = (): void => {
        // A 404 is what many proxies say while the server behind them restarts.
        const code = status === 400 || status === 401 || status === 403 ? "forbidden" : "unreachable";
        reject(new ToolferryError(code, `The server answered HTTP ${status}. ${body.slice(0, 200)}`.trim()));
        ws.terminate();
      };
      response.on("close", refuse).once("data", (data) => {
        body = String(data);
        refuse();
      });
    });
  });
}

interface Stream {
  readonly bytesRead: number;
  once(event: "drain", handler: () => void): unknown;
  cork(): void;
  uncork(): void;
  write(data: Uint8Array, written?: () => void): unknown;
}

/** The ws package exports `Sender`, though its types do not say so. A runtime's stand-in for ws may lack it. */
interface Framer {
  Sender?: { frame?(data: Uint8Array, options: object): [header: Uint8Array, payload: Uint8Array] };
}

class DialedSocket extends NodeSocket<NodeWebSocket, Stream> {
  /**
   * `ws.send` masks into a new buffer. Data that comes with `written` may be altered, so it is masked in place, which
   * saves up to 40% of the CPU that sending a 1 MiB message takes.
   */
  override send(data: Uint8Array | string, binary: boolean, written?: () => void): void {
    const { ws, stream } = this;
    const { Sender } = wsPackage as unknown as Framer;
    if (!Sender?.frame || !written || typeof data === "string" || ws.readyState !== ws.OPEN || ws.extensions)
      return super.send(data, binary, written);
    const options = { fin: true, opcode: binary ? 2 : 1, mask: true, readOnly: false };
    const [header, payload] = Sender.frame(data, options);
    stream.cork();
    stream.write(header);
    stream.write(payload, written);
    stream.uncork();
  }
}

/** Bun has a `ws` of its own, which hides the TCP stream. As in a browser, only whole messages are signs of life. */
class BunSocket extends NodeSocket<NodeWebSocket, Pick<Stream, "bytesRead" | "once">> {
  constructor(ws: NodeWebSocket) {
    super(ws, { bytesRead: 0, once: (_drain, handler) => pollForDrain(ws, handler) });
  }
}

function openInBrowser(url: string, protocol: string, signal: AbortSignal): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const ws = new WebSocket(url, protocol);
    ws.binaryType = "arraybuffer";
    signal.addEventListener("abort", () => ws.close());
    ws.onopen = () => resolve(new BrowserSocket(ws));
    ws.onclose = () => {
      const message = "Cannot connect. Check the URL, and that the server's allowedOrigins has this page's origin.";
      reject(new ToolferryError("unreachable", message));
    };
  });
}

const DRAIN_POLL_MS = 10;

/** Browsers and Bun have no event for a drained socket. */
function pollForDrain(ws: { bufferedAmount: number; readyState: number; OPEN: number }, callback: () => void): void {
  const before = ws.bufferedAmount;
  setTimeout(() => {
    if (ws.bufferedAmount < before) callback();
    else if (ws.readyState === ws.OPEN) pollForDrain(ws, callback);
  }, DRAIN_POLL_MS);
}

class BrowserSocket implements Socket {
  /** A browser does not report bytes read, so `Connection` counts whole messages as signs of life. */
  readonly bytesRead = 0;

  constructor(private readonly ws: WebSocket) {}

  get protocol(): string {
    return this.ws.protocol;
  }

  get unsentBytes(): number {
    return this.ws.bufferedAmount;
  }

  start(events: SocketEvents): void {
    this.ws.onmessage = ({ data }) =>
      typeof data === "string" ? events.message(data, false) : events.message(new Uint8Array(data), true);
    this.ws.onclose = ({ code, reason }) => events.closed(code, reason);
  }

  send(data: Uint8Array | string, binary: boolean): void {
    const message = binary || typeof data === "string" ? data : new TextDecoder().decode(data);
    if (this.ws.readyState === WebSocket.OPEN) this.ws.send(message as string | Uint8Array<ArrayBuffer>);
  }

  whenDrained(callback: () => void): void {
    pollForDrain(this.ws, callback);
  }

  close(code: number, reason: string): void {
    // A browser allows only the close codes 1000 and 3000 to 4999.
    this.ws.close(code >= 3000 ? code : 1000, reason);
  }

  terminate(): void {
    this.ws.close();
  }
}
