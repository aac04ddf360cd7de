// The contenders of the slow link. The link is the bottleneck, so both sides of each share one process.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Server, type Socket } from "socket.io";
import { io } from "socket.io-client";
import { connect, defineTool } from "toolferry/client";
import { createToolServer } from "toolferry/server";
import { WebSocket, WebSocketServer } from "ws";
import { type SlowProxy, startSlowProxy } from "./slow-proxy.js";

/** A server and a client that are joined by the slow link. Each has compression and whatever recovery it offers. */
export interface SlowPair {
  proxy: SlowProxy;
  /** Calls the client with `argument`, and resolves with the entry of `results` that has this name. */
  call(name: string, argument?: Uint8Array, signal?: AbortSignal): Promise<unknown>;
  /** Sends "stop" from the client, and resolves when the server has it. */
  stop(): Promise<unknown>;
  /** Makes a small call that the client's person approves at once. */
  approvedCall?(): Promise<unknown>;
  close(): Promise<unknown>;
}

type Results = Record<string, string | Uint8Array>;

async function toolferry(results: Results): Promise<SlowPair> {
  const server = createToolServer({ resumeWindowMs: 120_000 });
  const proxy = await startSlowProxy((await server.listen()).port);
  const client = await connect({ url: proxy.url });
  const tools = Object.entries(results).map(([name, result]) =>
    defineTool({ name, input: { type: "object" }, run: () => result }),
  );
  const listener = await client.listen("c1", { tools });
  await client.listen("asked", { tools, approve: () => ({ decision: "allow" }) });
  const [conversation, asked] = [server.conversation("c1"), server.conversation("asked")];
  await asked.setPolicy({ trust: "ask" });
  let calls = 0;
  const call = async (on: typeof asked, name: string, argument?: Uint8Array, signal?: AbortSignal) => {
    const outcome = await on.dispatch({ id: `call_${++calls}`, name, args: { argument } }, { signal });
    if (!outcome.ok) throw new Error(outcome.text);
    return outcome.output;
  };
  return {
    proxy,
    call: (...given) => call(conversation, ...given),
    approvedCall: () => call(asked, "small"),
    stop: () => Promise.all([new Promise((resolve) => conversation.on("message", resolve)), listener.send("stop")]),
    close: () => Promise.all([client.close(), server.close(), proxy.close()]),
  };
}

async function socketIo(results: Results): Promise<SlowPair> {
  const http = createServer();
  const options = { transports: ["websocket" as const], perMessageDeflate: { threshold: 1024 } };
  const server = new Server(http, { ...options, maxHttpBufferSize: 1e8, connectionStateRecovery: {} });
  await once(http.listen(0, "127.0.0.1"), "listening");
  const proxy = await startSlowProxy((http.address() as AddressInfo).port);
  const client = io(proxy.url, { ...options, forceNew: true, reconnectionDelay: 100 });
  client.on("call", (name, _argument, reply) => reply(results[name]));
  let socket = await new Promise<Socket>((resolve) => server.once("connection", resolve));
  server.on("connection", (next) => (socket = next));
  await new Promise<void>((resolve) => client.once("connect", resolve));
  return {
    proxy,
    call: (name, argument) => socket.emitWithAck("call", name, argument),
    stop: () => Promise.all([new Promise((resolve) => socket.once("stop", resolve)), client.emit("stop")]),
    close: () => Promise.all([client.close(), proxy.close(), server.close()]),
  };
}

/** A message is a name, a newline and the value's own bytes, so that nothing is spent on an encoding. */
async function bare(results: Results): Promise<SlowPair> {
  const send = (socket: WebSocket, name: string, value: string | Uint8Array = ""): void =>
    socket.send(Buffer.concat([Buffer.from(`${name}\n`), Buffer.from(value)]));
  const nameOf = (message: Buffer): string => message.toString("utf8", 0, message.indexOf("\n"));
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0, perMessageDeflate: true });
  await once(server, "listening");
  const proxy = await startSlowProxy((server.address() as AddressInfo).port);
  const client = new WebSocket(proxy.url).on("error", () => {});
  client.on("message", (message: Buffer) => send(client, nameOf(message), results[nameOf(message)]));
  const [[socket]] = (await Promise.all([once(server, "connection"), once(client, "open")])) as [[WebSocket], unknown];
  const arrival = (name: string): Promise<unknown> =>
    new Promise((resolve) => socket.on("message", (message: Buffer) => nameOf(message) === name && resolve(message)));
  socket.on("error", () => {});
  return {
    proxy,
    call: (name, argument) => Promise.all([arrival(name), send(socket, name, argument)]),
    stop: () => Promise.all([arrival("stop"), send(client, "stop")]),
    close: () => Promise.all([proxy.close(), once(server, "close"), server.close()]),
  };
}

export const slowPairs = { toolferry, "socket.io": socketIo, bare };
