// A stdio MCP server without an SDK. Its argument holds its pages of tools. A call's arguments hold the response to
// give, or a request to make of the client, whose response is then the call's data.
import { createInterface } from "node:readline";

const pages = JSON.parse(process.argv[2]);
const outputSchema = { type: "object", properties: { count: { type: "integer" } } };
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
let expectedCursor;

const answers = {
  initialize: ({ protocolVersion }) => ({
    result: { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "scripted", version: "1" } },
  }),
  "tools/list": ({ cursor }) => {
    if (cursor !== expectedCursor || pages.length === 0) return { error: { code: -32602, message: "Bad cursor." } };
    const [name, nextCursor] = pages.shift();
    expectedCursor = nextCursor;
    return { result: { tools: name ? [{ name, inputSchema: { type: "object" }, outputSchema }] : [], nextCursor } };
  },
  "tools/call": (params) => params.arguments,
};
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params = {}, result, error } = JSON.parse(line);
  if (!method) send({ id, result: { structuredContent: { result, code: error?.code } } });
  else if (id !== undefined) send({ id, ...answers[method](params) });
}
