import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import type { Socket } from "node:net";
import { type ConnectionOptions, connect as connectTls } from "node:tls";
import { checkDuration, checkOptions, checkSignal, checkString } from "../../base/options.js";
import { checkPem } from "../../base/pem.js";
import { chooseProxy, isSecure } from "./choose.js";
import type { Endpoint } from "./no-proxy.js";
import { openTunnel } from "./tunnel.js";

/** What {@link proxyAgent} takes. Everything is optional. */
export interface ProxyOptions {
  /** The proxy's URL, in place of `HTTPS_PROXY`, `HTTP_PROXY` and `ALL_PROXY`. */
  proxy?: string;
  /** The hosts to reach directly, in place of `NO_PROXY`. */
  noProxy?: string;
  /** The authorities that an `https://` proxy's own certificate may come from, in PEM. Node's by default. */
  ca?: string | Buffer | (string | Buffer)[];
  /** How long the proxy has to open each tunnel: 10 s by default. */
  timeoutMs?: number;
  /** Stops the tunnels that are still being opened. */
  signal?: AbortSignal;
}

/** Under `connectTimeoutMs`, so that a silent proxy is named before the server is blamed. */
const TIMEOUT_MS = 10_000;

/**
 * An agent that reaches `url` through the proxy that the environment names, or `undefined` where no proxy applies.
 * Loopback is never proxied.
 * @throws TypeError if the proxy's URL cannot be used.
 * @example
 * const client = await connect({ url, token, socketOptions: { agent: proxyAgent(url) } });
 */
export function proxyAgent(url: string | URL, options: ProxyOptions = {}): HttpAgent | undefined {
  checkOptions("proxyAgent", options, {
    proxy: checkString,
    noProxy: checkString,
    ca: checkPem,
    timeoutMs: checkDuration,
    signal: () => checkSignal(options.signal),
  });
  if (!/^(ws|http)s?:\/\//i.test(String(url)) || !URL.canParse(url)) {
    throw new TypeError("proxyAgent takes the server's URL, which starts with ws:// or wss://.");
  }
  const server = new URL(url);
  const proxy = chooseProxy(server, options);
  if (!proxy) return undefined;
  const { ca, timeoutMs = TIMEOUT_MS, signal } = options;
  const secure = isSecure(server);
  const createConnection = (request: ConnectionOptions & Endpoint, done: (error: unknown, socket?: Socket) => void) => {
    openTunnel(proxy, { host: request.host, port: Number(request.port) }, { ca, timeoutMs, signal })
      .then((socket) => (secure ? secured(socket, request) : socket))
      .then((socket) => done(null, socket), done);
  };
  return Object.assign(secure ? new HttpsAgent() : new HttpAgent(), { createConnection });
}

/** Starts TLS with the server inside the tunnel, under the request's own `ca`, `cert` and so on. */
function secured(tunnel: Socket, request: ConnectionOptions): Socket {
  try {
    return connectTls({ ...request, socket: tunnel });
  } catch (error) {
    tunnel.destroy();
    throw error;
  }
}
