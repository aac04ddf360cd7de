import { once } from "node:events";
import { createServer, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { describeThrown } from "../../protocol/errors.js";
import { urlHost } from "../../server/transport/endpoint.js";

/** How long the last responses have to reach their callers at shutdown. */
const FLUSH_MS = 3000;

const ADVICE: Record<string, string> = {
  EADDRINUSE: "The port is in use. Choose another with --port.",
  EACCES: "This user may not use the port. Choose another with --port.",
  EADDRNOTAVAIL: "That is not an address of this machine. Choose another with --host.",
  ENOTFOUND: "That name has no address. Choose another with --host.",
};

export interface Port {
  http: Server;
  /** The URL at which this machine reaches the port. */
  origin: string;
  /** Gives the responses that are under way a moment to finish, and closes every socket. */
  close(): Promise<void>;
}

export async function openPort(port: number, host: string): Promise<Port> {
  // Keep-alive outlasts the minute for which load balancers commonly reuse a socket, so that they never send into a
  // closing socket.
  const http = createServer({ keepAliveTimeout: 65_000, headersTimeout: 10_000, connectionsCheckingInterval: 1000 });
  const answering = new Set<ServerResponse>();
  http.on("request", (_request, response) => {
    answering.add(response.once("close", () => answering.delete(response)));
  });
  await once(http.listen(port, host), "listening").catch((error) => {
    throw new Error(`Cannot listen on ${host}, port ${port}. ${ADVICE[error.code] ?? describeThrown(error)}`);
  });
  const address = http.address() as AddressInfo;
  return {
    http,
    origin: `http://${urlHost(address)}:${address.port}`,
    async close() {
      const signal = AbortSignal.timeout(FLUSH_MS);
      // Responses are awaited first, because `http.close` counts a socket as idle once its response is queued, and
      // would cut a long response short.
      await Promise.allSettled([...answering].map((response) => once(response, "close", { signal })));
      http.close();
      http.closeAllConnections();
    },
  };
}
