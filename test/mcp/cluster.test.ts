import { connect, defineTool } from "toolferry/client";
import { redisStore } from "toolferry/redis";
import { createToolServer } from "toolferry/server";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../support/pair.js";
import { redisServer, startRedis } from "../support/redis.js";
import { CLIENTS, connectMcp, startEndpoint } from "./endpoint.js";

test.skipIf(!redisServer).each(CLIENTS)("%s needs no sticky routing to list, call and follow changes", async (kind) => {
  const { url } = await startRedis();
  const stores = [1, 2, 3].map(() => redisStore({ url, timeoutMs: 20_000 }));
  const servers = stores.map((store) => createToolServer({ store }));
  // The listener's node gets none of the MCP requests.
  const client = await connect({ url: (await servers[0].listen()).url });
  onTestFinished(async () => {
    await client.close();
    await Promise.all(servers.map((server) => server.close()));
    await Promise.all(stores.map((store) => store.close()));
  });
  const listener = await client.listen("c1", { tools: [defineTool({ name: "echo", run: (args) => args })] });
  const mcp = await connectMcp(kind, (await startEndpoint(servers.slice(1))).url());
  for (const n of [1, 2]) expect((await mcp.call("echo", { n })).structuredContent).toEqual({ n });
  const { changes } = mcp.seen;
  await listener.setTools([]);
  await until(() => expect(mcp.seen.changes).toBeGreaterThan(changes));
  await until(async () => expect((await mcp.client.listTools()).tools).toEqual([]));
});
