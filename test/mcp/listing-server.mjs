// A stdio MCP server without an SDK, which lists whatever its argument holds, two tools a page, and logs to its output.
import { createInterface } from "node:readline";

const tools = JSON.parse(process.argv[2]);
const answers = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "listing", version: "1" },
  }),
  "tools/list": ({ cursor = "0" }) => {
    const end = Number(cursor) + 2;
    return { tools: tools.slice(end - 2, end), nextCursor: end < tools.length ? String(end) : undefined };
  },
  "tools/call": ({ name }) => ({ content: [{ type: "text", text: name }] }),
};
console.log('Starting...\n{"level":"info"}');
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params = {} } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: answers[method](params) }));
}
