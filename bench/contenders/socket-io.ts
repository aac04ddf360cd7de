import { once } from "node:events";
import { createServer } from "node:http";
import type { Socket } from "socket.io";
import { type Caller, type Contender, openAll, type Setup, until } from "../contender.js";

/** WebSocket only and without compression, which is its fastest. */
async function caller({ port, connections, recovery }: Setup, retry: boolean): Promise<Caller> {
  const { Server } = await import("socket.io");
  const http = createServer();
  const options = {
    transports: ["websocket" as const],
    perMessageDeflate: false,
    maxHttpBufferSize: 1e8,
    serveClient: false,
  };
  const server = new Server(http, { ...options, ...(recovery && { connectionStateRecovery: {} }) });
  const sockets: Socket[] = [];
  let accepted = 0;
  server.on("connection", (socket) => {
    sockets[socket.handshake.auth.index] = socket;
    accepted++;
  });
  await once(http.listen(port, "127.0.0.1"), "listening");
  return {
    ready: () => until(() => accepted >= connections),
    async call(connection, args) {
      if (!retry) return sockets[connection]?.emitWithAck("read", args);
      // Only its client has `retries`, so this is the loop that a server's author would write.
      for (let left = 4; ; left--) {
        try {
          return await sockets[connection]?.timeout(2000).emitWithAck("read", args);
        } catch (error) {
          if (left === 0) throw error;
        }
      }
    },
  };
}

export const socketIo: Contender = {
  listens: "caller",
  caller: (setup) => caller(setup, false),
  executor: ({ port, connections }, handler) =>
    openAll(connections, async (index) => {
      const { io } = await import("socket.io-client");
      const delays = { reconnectionDelay: 100, reconnectionDelayMax: 500 };
      const socket = io(`ws://127.0.0.1:${port}`, {
        transports: ["websocket"],
        forceNew: true,
        auth: { index },
        ...delays,
      });
      socket.on("read", async (args, reply) => reply(await handler(args)));
      return new Promise<void>((resolve) => socket.once("connect", resolve));
    }),
};

export const socketIoRetrying: Contender = { ...socketIo, caller: (setup) => caller(setup, true) };
