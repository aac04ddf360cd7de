// The endpoint that the official conformance suite is run against (see docs/guides/mcp.md). Its tools run on a real
// client, across a WebSocket. Usage: npx tsx test/mcp/conformance-server.ts [PORT]
import { setTimeout as delay } from "node:timers/promises";
import { serve } from "@hono/node-server";
import { connect, content, defineTool } from "toolferry/client";
import { mcpHandler } from "toolferry/mcp";
import { createToolServer } from "toolferry/server";

const PIXEL = {
  type: "image",
  mimeType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==",
} as const;
const ADDRESS = { type: "object", properties: { street: { type: "string" }, city: { type: "string" } } };
const SCHEMA = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: ADDRESS },
  properties: { name: { type: "string" }, address: { $ref: "#/$defs/address" } },
  additionalProperties: false,
};

const tool = (name: string, run: (args: any, context: any) => unknown, input?: any) =>
  defineTool({ name, description: `The suite's ${name}.`, effect: "read", input, run });

const tools = [
  tool("test_simple_text", () => "This is a simple text response for testing."),
  tool("test_image_content", () => content(PIXEL)),
  // The suite also wants a resource here, which a result cannot hold.
  tool("test_multiple_content_types", () => content("Multiple content types test:", PIXEL)),
  tool("test_error_handling", () => Promise.reject(new Error("This tool intentionally returns an error for testing"))),
  tool("test_tool_with_progress", async (_, context) => {
    for (const progress of [0, 50, 100]) {
      context.progress({ progress, total: 100 });
      await delay(50);
    }
    return "Done.";
  }),
  tool("json_schema_2020_12_tool", (args) => args, SCHEMA),
];

const server = createToolServer();
const client = await connect({ url: (await server.listen()).url });
await client.listen("c1", { tools });
const mcp = mcpHandler(server);
serve(
  { fetch: (request) => mcp.fetch(request, "c1"), hostname: "127.0.0.1", port: Number(process.argv[2] ?? 0) },
  ({ port }) => console.log(`http://127.0.0.1:${port}/mcp`),
);
