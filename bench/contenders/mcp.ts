import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { type EventStore, StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, type JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { type Args, type Contender, type Handler, openAll } from "../contender.js";

/** What its streams need in order to be resumed. */
function eventStore(): EventStore {
  const events: { stream: string; message: JSONRPCMessage }[] = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message }) - 1),
    async replayEventsAfter(last, { send }) {
      const stream = events[Number(last)]?.stream ?? "";
      for (const [id, event] of events.entries())
        if (id > Number(last) && event.stream === stream) await send(String(id), event.message);
      return stream;
    },
  };
}

function toolServer(handler: Handler): Server {
  const server = new Server({ name: "bench", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
    const result = await handler(params.arguments as unknown as Args);
    if (Buffer.isBuffer(result))
      return { content: [{ type: "image", mimeType: "image/png", data: result.toString("base64") }] };
    return { content: [{ type: "text", text: typeof result === "string" ? result : JSON.stringify(result) }] };
  });
  return server;
}

/** The official SDK over Streamable HTTP: sessions, its low-level server, and plain JSON responses, which are its fastest. */
export const mcp: Contender = {
  listens: "executor",
  async caller({ port, connections }) {
    const clients: Client[] = [];
    const reconnectionOptions = {
      initialReconnectionDelay: 100,
      maxReconnectionDelay: 500,
      reconnectionDelayGrowFactor: 1.5,
      maxRetries: 50,
    };
    await openAll(connections, (index) => {
      const client = new Client({ name: "bench", version: "1" });
      clients[index] = client;
      return client.connect(
        new StreamableHTTPClientTransport(new URL(`http://127.0.0.1:${port}/`), { reconnectionOptions }),
      );
    });
    return {
      ready: async () => {},
      call: async (connection, args) => clients[connection]?.callTool({ name: "read", arguments: { ...args } }),
    };
  },
  async executor({ port, recovery }, handler) {
    const sessions = new Map<unknown, StreamableHTTPServerTransport>();
    const http = createServer(async (request, response) => {
      let transport = sessions.get(request.headers["mcp-session-id"]);
      if (!transport) {
        const id = randomUUID();
        const mode = recovery ? { eventStore: eventStore() } : { enableJsonResponse: true };
        transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => id, ...mode });
        sessions.set(id, transport);
        await toolServer(handler).connect(transport);
      }
      await transport.handleRequest(request, response);
    });
    http.keepAliveTimeout = 600_000;
    await once(http.listen(port, "127.0.0.1"), "listening");
  },
};
