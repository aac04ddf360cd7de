import type { Contender } from "../contender.js";
import { acceptSockets, openSockets } from "./plain-sockets.js";

/** ws, JSON and a Map, with no checks and no timeouts. */
export const bare: Contender = {
  listens: "caller",
  async caller(setup) {
    const pending = new Map<number, (result: unknown) => void>();
    let calls = 0;
    const { peers, ready } = await acceptSockets(setup, (socket) =>
      socket.on("message", (data) => {
        const { id, result } = JSON.parse(data.toString());
        pending.get(id)?.(result);
        pending.delete(id);
      }),
    );
    return {
      ready,
      call: (connection, args) =>
        new Promise((resolve) => {
          pending.set(++calls, resolve);
          peers[connection]?.send(JSON.stringify({ id: calls, name: "read", args }));
        }),
    };
  },
  executor: (setup, handler) =>
    openSockets(setup, (socket) =>
      socket.on("message", async (data) => {
        const { id, args } = JSON.parse(data.toString());
        socket.send(JSON.stringify({ id, result: await handler(args) }));
      }),
    ),
};
