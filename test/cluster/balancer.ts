import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { onTestFinished } from "vitest";

/** A load balancer on loopback. Each new connection goes to the port that `choose` gives, or is dropped. */
export async function startBalancer(choose: () => number | undefined) {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (client) => {
    const port = choose();
    if (port === undefined) return client.destroy();
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
    sockets.add(client).add(upstream);
    pipeline(client, upstream, client, () => {
      for (const socket of [client, upstream]) sockets.delete(socket.destroy());
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(async () => {
    cut();
    await once(server.close(), "close");
  });
  return { url: `ws://127.0.0.1:${server.address().port}`, cut };
}
