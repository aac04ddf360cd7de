import { once } from "node:events";
import { WebSocket, WebSocketServer } from "ws";
import { openAll, type Setup, until } from "../contender.js";

/** Accepts sockets, and keeps what `wrap` makes of each by its client's number. */
export async function acceptSockets<Peer>({ port, connections }: Setup, wrap: (socket: WebSocket) => Peer) {
  const peers: Peer[] = [];
  let accepted = 0;
  const server = new WebSocketServer({ host: "127.0.0.1", port });
  server.on("connection", (socket, { url = "" }) => {
    peers[Number(url.slice(1))] = wrap(socket.on("error", () => {}));
    accepted++;
  });
  await once(server, "listening");
  return { peers, ready: () => until(() => accepted >= connections) };
}

/** ws has no recovery, so the most that its user gets is a new socket. */
export function openSockets({ port, connections, recovery }: Setup, serve: (socket: WebSocket) => void): Promise<void> {
  const open = (index: number): WebSocket => {
    const socket = new WebSocket(`ws://127.0.0.1:${port}/${index}`, { perMessageDeflate: false });
    socket.on("error", () => {}).on("close", () => recovery && setTimeout(open, 100, index));
    serve(socket);
    return socket;
  };
  return openAll(connections, (index) => once(open(index), "open"));
}
