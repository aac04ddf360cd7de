import { createBirpc } from "birpc";
import type { WebSocket } from "ws";
import type { Contender, Handler } from "../contender.js";
import { acceptSockets, openSockets } from "./plain-sockets.js";

const channel = (socket: WebSocket) => ({
  post: (data: string) => socket.send(data),
  on: (receive: (data: unknown) => void) => void socket.on("message", receive),
  serialize: JSON.stringify,
  deserialize: (data: Buffer) => JSON.parse(data.toString()),
});

export const birpc: Contender = {
  listens: "caller",
  async caller(setup) {
    const { peers, ready } = await acceptSockets(setup, (socket) => ({
      rpc: createBirpc<{ read: Handler }>({}, channel(socket)),
    }));
    return { ready, call: async (connection, args) => peers[connection]?.rpc.read(args) };
  },
  executor: (setup, read) => openSockets(setup, (socket) => void createBirpc({ read }, channel(socket))),
};
