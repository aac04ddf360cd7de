import { once } from "node:events";
import { type IncomingMessage, request, STATUS_CODES } from "node:http";
import { connect as connectTcp, isIP, isIPv6, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { describeThrown } from "../../protocol/errors.js";
import type { ProxyServer } from "./choose.js";
import type { Endpoint } from "./no-proxy.js";

export interface TunnelOptions {
  ca?: string | Buffer | (string | Buffer)[];
  timeoutMs: number;
  signal?: AbortSignal;
}

/**
 * Opens a TCP connection to `target` through the proxy. Every failure names the proxy, and no credentials.
 * https-proxy-agent would pass a proxy's refusal off as the server's answer, and cannot give up on a silent proxy.
 */
export async function openTunnel(proxy: ProxyServer, target: Endpoint, options: TunnelOptions): Promise<Socket> {
  const { ca, timeoutMs, signal } = options;
  signal?.throwIfAborted();
  const { host, port, scheme } = proxy;
  const authority = `${isIPv6(target.host) ? `[${target.host}]` : target.host}:${target.port}`;
  const socket =
    scheme === "https"
      ? connectTls({ host, port, ca, servername: isIP(host) ? undefined : host })
      : connectTcp({ host, port });
  // An error reaches the step that is waiting, and must not crash the process between two steps.
  socket.setNoDelay().on("error", () => {});
  const timer = setTimeout(() => socket.destroy(new Error(`no answer came within ${timeoutMs} ms`)), timeoutMs);
  const stop = (): void => void socket.destroy(new Error("the attempt was stopped"));
  signal?.addEventListener("abort", stop);
  let failed = "cannot be reached";
  try {
    await once(socket, scheme === "https" ? "secureConnect" : "connect");
    failed = `did not connect to ${authority}`;
    await (scheme.startsWith("socks") ? askBySocks(socket, proxy, target) : askByHttp(socket, proxy, authority));
    return socket;
  } catch (error) {
    socket.destroy();
    // When all of a host's addresses refuse, Node throws an AggregateError with an empty message.
    const cause = error instanceof AggregateError ? error.errors[0] : error;
    // The error is not passed on as a cause, since the socks package attaches the credentials to it.
    const named = new Error(`The proxy ${proxy.label} ${failed}: ${describeThrown(cause).trim()}`);
    throw Object.assign(named, { code: (cause as NodeJS.ErrnoException).code });
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
  }
}

async function askByHttp(socket: Socket, { username, password }: ProxyServer, authority: string): Promise<void> {
  const credentials = username || password ? Buffer.from(`${username}:${password}`).toString("base64") : undefined;
  const headers = {
    host: authority,
    // Node would say "close", and some proxies then close the tunnel too.
    connection: "keep-alive",
    ...(credentials && { "proxy-authorization": `Basic ${credentials}` }),
  };
  const asking = request({ method: "CONNECT", path: authority, headers, createConnection: () => socket }).end();
  const [response, , early] = (await once(asking, "connect")) as [IncomingMessage, Socket, Buffer];
  const { statusCode = 0 } = response;
  if (statusCode >= 200 && statusCode < 300) return socket.unshift(early);
  const refusal = `it refused with HTTP ${statusCode} ${STATUS_CODES[statusCode] ?? ""}`.trim();
  if (statusCode !== 407) throw new Error(refusal);
  const takesBasic = /\bbasic\b/i.test(response.headers["proxy-authenticate"] ?? "basic");
  if (!takesBasic) throw new Error(`${refusal}. It does not take Basic authentication, the only kind supported`);
  throw new Error(`${refusal}. ${credentials ? "Check the" : "Put"} user:password@ in the proxy's URL`);
}

async function askBySocks(socket: Socket, proxy: ProxyServer, destination: Endpoint): Promise<void> {
  const { SocksClient } = await import("socks");
  if (socket.destroyed) throw socket.errored ?? new Error("it closed the connection");
  const { host, port, scheme, username: userId, password } = proxy;
  await SocksClient.createConnection({
    command: "connect",
    proxy: { host, port, type: scheme.startsWith("socks4") ? 4 : 5, userId, password },
    destination,
    existing_socket: socket,
  });
}
