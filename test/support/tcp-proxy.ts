import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/** Which ends learn of a cut. The other end is left with a half-open socket, whose bytes go nowhere. */
export type Told = "both" | "client" | "server" | "neither";

/** What happens to one connection. */
export interface Plan {
  /** Cut it once exactly this many bytes have passed in this direction, the HTTP upgrade included. */
  cut?: { after: number; direction: "toServer" | "toClient"; told: Told };
  /** Pass what the client sends at this many bytes every 10 ms. */
  uploadRate?: number;
}

/** A TCP proxy on loopback in front of `port`, which closes when the test ends. `plan` is asked for each connection. */
export async function startProxy(port: number, plan: () => Plan = () => ({})) {
  const sockets = new Set<Socket>();
  const live = new Set<(told: Told) => void>();
  const cuts: Told[] = [];
  let isDown = false;

  const server = createServer({ noDelay: true }, (client) => {
    if (isDown) return void client.destroy();
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
    const { cut: planned, uploadRate } = plan();
    const cut = (told: Told) => {
      live.delete(cut);
      cuts.push(told);
      // After the bytes that were passed, so that the cut falls where it was planned.
      if (told === "both" || told === "client") client.destroySoon();
      if (told === "both" || told === "server") upstream.destroySoon();
    };
    live.add(cut);

    const relay = async (from: Socket, to: Socket, direction: string, rate = Infinity) => {
      let left = planned?.direction === direction ? planned.after : Infinity;
      sockets.add(from.on("error", () => {}).on("close", () => sockets.delete(from)));
      try {
        for await (let data of from) {
          while (data.length > 0 && live.has(cut)) {
            const piece = data.subarray(0, Math.min(left, rate));
            data = data.subarray(piece.length);
            left -= piece.length;
            to.write(piece);
            if (left === 0) cut(planned.told);
            else if (rate < Infinity) await new Promise((resolve) => setTimeout(resolve, 10));
          }
        }
      } catch {
        // A reset ends the connection just as a close does.
      }
      if (live.delete(cut)) to.destroySoon();
    };
    void relay(client, upstream, "toServer", uploadRate);
    void relay(upstream, client, "toClient");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const reset = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(async () => {
    reset();
    await once(server.close(), "close");
  });

  return {
    url: `ws://127.0.0.1:${server.address().port}`,
    /** Every cut so far. */
    cuts,
    /** Closes every socket, the half-open ones too. */
    reset,
    /** Cuts every connection, and refuses new ones until `up`. */
    down() {
      isDown = true;
      reset();
    },
    up() {
      isDown = false;
    },
    /** Cuts every connection now. */
    cut(told: Told = "both") {
      for (const cut of live) cut(told);
    },
  };
}
