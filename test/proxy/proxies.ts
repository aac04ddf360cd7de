// Proxies and a server on loopback. Whatever host a proxy is asked for, it connects to that port of 127.0.0.1.
import { once } from "node:events";
import { createServer as createHttp } from "node:http";
import { createServer as createHttps } from "node:https";
import { connect, createServer as createTcp, type Server, type Socket } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { httpHandler } from "toolferry/http";
import { onTestFinished, vi } from "vitest";
import { startServer } from "../support/pair.js";
import { SECRET } from "../support/serve.js";

const NAMES = ["https_proxy", "http_proxy", "all_proxy", "no_proxy"].flatMap((name) => [name, name.toUpperCase()]);

/** Leaves only these proxy variables set, for this process and its children, until the test ends. */
export function setVariables(variables: Record<string, string> = {}) {
  for (const name of NAMES) vi.stubEnv(name, variables[name]);
  onTestFinished(() => void vi.unstubAllEnvs());
}

async function listening(server: Server) {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) =>
    sockets.add(socket.on("error", () => {}).on("close", () => sockets.delete(socket))),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    server.close();
    cut();
  });
  return { port: server.address().port, sockets, cut, close: () => server.close() };
}

function relay(client: Socket, port: number, accepted: string | Buffer) {
  const upstream = connect(port, "127.0.0.1", () => {
    client.write(accepted);
    client.pipe(upstream).pipe(client);
  });
  upstream.on("error", () => client.destroy());
  client.on("error", () => {}).on("close", () => upstream.destroy());
}

/** While `answer` is set, the proxy says that in place of opening a tunnel. An empty answer is silence. */
export async function startHttpProxy({ tls, answer }: { tls?: object; answer?: string } = {}) {
  const server = tls ? createHttps(tls) : createHttp();
  const proxy = { ...(await listening(server)), answer, asked: [] as { target: string; credentials?: string }[] };
  server.on("connect", ({ url, headers }, socket) => {
    const basic = headers["proxy-authorization"]?.replace("Basic ", "");
    proxy.asked.push({ target: url, credentials: basic && Buffer.from(basic, "base64").toString() });
    if (proxy.answer === undefined) return relay(socket, Number(url.split(":").at(-1)), "HTTP/1.1 200 OK\r\n\r\n");
    socket.resume().on("end", () => socket.destroy());
    if (proxy.answer) socket.write(`HTTP/1.1 ${proxy.answer}\r\n\r\n`);
  });
  return Object.assign(proxy, { url: `${tls ? "https" : "http"}://127.0.0.1:${proxy.port}` });
}

/** SOCKS 5 by RFC 1928 and RFC 1929, for host names, with the user `user` and this password. */
export async function startSocksProxy(password: string) {
  const asked: string[] = [];
  const server = createTcp(async (socket) => {
    const next = () => new Promise<Buffer>((resolve) => socket.once("data", resolve));
    await next();
    socket.write(Buffer.of(5, 2));
    if (String((await next()).subarray("..user.".length)) !== password) return void socket.end(Buffer.of(1, 1));
    socket.write(Buffer.of(1, 0));
    const request = await next();
    const port = request.readUInt16BE(request.length - 2);
    asked.push(`${request.subarray(5, -2)}:${port}`);
    relay(socket, port, Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
  });
  return { ...(await listening(server)), asked };
}

/** A server with WebSockets and the HTTP API on one port, and a token for each. */
export async function startTarget(tls?: object) {
  const started = await startServer({ secret: SECRET, resumeWindowMs: 60_000 });
  const api = httpHandler(started.server);
  onTestFinished(() => api.close());
  const handle = getRequestListener((request) => api.fetch(request), { overrideGlobalObjects: false });
  const http = tls ? createHttps(tls, handle) : createHttp(handle);
  const { port } = await listening(http);
  started.server.attach(http);
  const issue = (can?: any) => started.server.issueToken({ subject: "u", conversations: ["c1"], can });
  const url = `${tls ? "wss" : "ws"}://agent.test:${port}`;
  return { ...started, port, url, token: await issue(), agentToken: await issue(["dispatch"]) };
}
