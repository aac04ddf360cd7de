import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A network path. "Up" is from the side that connects to the side that listens. */
export interface Link {
  roundTripMs: number;
  upBitsPerSecond: number;
  downBitsPerSecond: number;
}

/** A laptop on a poor home network. */
export const SLOW_LINK: Link = { roundTripMs: 80, upBitsPerSecond: 2e6, downBitsPerSecond: 2e6 };

/** Data crosses in packets of this size, so that a long write arrives little by little. */
const PACKET_BYTES = 1460;
/** With this much waiting for the link, the proxy stops reading, and the sender's kernel buffer fills. */
const QUEUE_MS = 250;

/** Carries one direction of a connection. */
function carry(from: Socket, to: Socket, link: Link, direction: "up" | "down", carried: (bytes: number) => void): void {
  /** A packet without data is the end of the stream. */
  const packets: { data: Buffer | undefined; arrivesAt: number }[] = [];
  let freeAt = 0;
  let timer: NodeJS.Timeout | undefined;

  const deliver = (): void => {
    clearTimeout(timer);
    // The other direction closes `from`, behind the packets that it still carries.
    if (to.destroyed) return void from.resume();
    const now = performance.now();
    const waiting = packets.findIndex(({ arrivesAt }) => arrivesAt > now);
    to.cork();
    for (const { data } of packets.splice(0, waiting < 0 ? packets.length : waiting)) {
      if (data) to.write(data);
      else to.destroySoon();
      carried(data?.length ?? 0);
    }
    to.uncork();
    if (freeAt - now > QUEUE_MS) from.pause();
    else from.resume();
    if (packets[0]) timer = setTimeout(deliver, packets[0].arrivesAt - now);
  };
  const enqueue = (data: Buffer | undefined): void => {
    const sendingMs = ((data?.length ?? 0) * 8000) / link[`${direction}BitsPerSecond`];
    freeAt = Math.max(freeAt, performance.now()) + sendingMs;
    packets.push({ data, arrivesAt: freeAt + link.roundTripMs / 2 });
  };

  from.on("error", () => {});
  from.on("data", (data: Buffer) => {
    for (let start = 0; start < data.length; start += PACKET_BYTES) enqueue(data.subarray(start, start + PACKET_BYTES));
    deliver();
  });
  from.on("close", () => {
    enqueue(undefined);
    deliver();
  });
  to.on("close", deliver);
}

/** A TCP proxy on loopback in front of `port`, which gives each connection the delay and the rates of `link`. */
export async function startSlowProxy(port: number, link: Link = SLOW_LINK) {
  const sockets = new Set<Socket>();
  const bytes = { up: 0, down: 0 };
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: "127.0.0.1", noDelay: true });
    for (const socket of [near, far]) sockets.add(socket.on("close", () => sockets.delete(socket)));
    carry(near, far, link, "up", (count) => (bytes.up += count));
    carry(far, near, link, "down", (count) => (bytes.down += count));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const own = (server.address() as AddressInfo).port;
  const cut = (): void => {
    for (const socket of sockets) socket.destroy();
  };
  return {
    port: own,
    url: `ws://127.0.0.1:${own}`,
    /** What has arrived so far in each direction, over all connections. */
    bytes,
    /** Breaks every connection, and loses what is on its way. New connections work at once. */
    cut,
    async close(): Promise<void> {
      cut();
      await once(server.close(), "close");
    },
  };
}

export type SlowProxy = Awaited<ReturnType<typeof startSlowProxy>>;
