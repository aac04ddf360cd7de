import { once } from "node:events";
import { serve } from "@hono/node-server";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as OldTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { mcpHandler } from "toolferry/mcp";
import { onTestFinished } from "vitest";

export const CLIENTS = ["SDK 1.x", "SDK 2.x, 2025-11-25", "SDK 2.x, 2026-07-28"] as const;

/** Serves each conversation at `/ID` on loopback. With several servers, requests go to each in turn. */
export async function startEndpoint(servers: any, options?: any) {
  const handlers = [servers].flat().map((server) => mcpHandler(server, options));
  let turn = 0;
  const fetch = (request: Request) =>
    handlers[turn++ % handlers.length].fetch(request, new URL(request.url).pathname.slice(1));
  const http: any = serve({ fetch, port: 0, hostname: "127.0.0.1", overrideGlobalObjects: false });
  await once(http, "listening");
  onTestFinished(async () => {
    await Promise.all(handlers.map((handler) => handler.close()));
    http.close();
    http.closeAllConnections();
  });
  const url = (conversation = "c1") => new URL(`http://127.0.0.1:${http.address().port}/${conversation}`);
  return { handler: handlers[0], url };
}

/** An official client. `changes` counts the notices that the list has changed. */
export async function connectMcp(kind: (typeof CLIENTS)[number], url: URL) {
  const old = kind === "SDK 1.x";
  const seen = { changes: 0 };
  const options: any = {
    listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: () => seen.changes++ } },
    ...(kind.endsWith("2026-07-28") && { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
  };
  const client: any = new (old ? OldClient : Client)({ name: "test", version: "1" }, options);
  let follows: any;
  const following = new Promise((resolve) => (follows = resolve));
  const watched = async (input: any, init: any) => {
    const response = await fetch(input, init);
    if (init?.method === "GET" || String(init?.body).includes("subscriptions/listen")) follows();
    return response;
  };
  await client.connect(new (old ? OldTransport : StreamableHTTPClientTransport)(url, { fetch: watched }));
  onTestFinished(() => client.close());
  await following;
  const call = (name: string, args: object = {}, callOptions?: object) =>
    client.callTool({ name, arguments: args }, ...(old ? [undefined, callOptions] : [callOptions]));
  return { client, call, seen };
}
