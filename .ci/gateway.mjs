// Run in a folder where the package is installed: its `serve` and `host` carry a file to curl and to an MCP client.
import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const children = [];
const stopAll = () => children.toReversed().map((child) => child.kill() && once(child, "exit"));
process.on("exit", stopAll);
setTimeout(() => assert.fail("The gateway did not answer in time."), 90_000).unref();
const start = (line) =>
  children[children.push(spawn("sh", ["-c", `exec env ${line}`], { stdio: ["ignore", "pipe", "inherit"] })) - 1];

writeFileSync("note.txt", "carried across\n");
const printed = String((await once(start("node_modules/.bin/toolferry serve --port 0").stdout, "data"))[0]);
const find = (pattern) => pattern.exec(printed)[1];
const origin = find(/Listening on (\S+)/);
const routes = `${origin}/v1/conversations/demo`;
const headers = { authorization: find(/(Bearer [\w.-]+)/) };
start(find(/^ +(TOOLFERRY_TOKEN=.*)/m)).stdout.resume();
while ((await (await fetch(`${routes}/tools`, { headers })).json()).length === 0)
  await new Promise((resolve) => setTimeout(resolve, 100));

const body = JSON.stringify({ id: "1", name: "read", args: { path: "note.txt" } });
assert.match(
  JSON.parse(execSync(`curl -sS ${routes}/calls -H 'authorization: ${headers.authorization}' -d '${body}'`)).text,
  /carried across/,
);

const mcp = new Client({ name: "check", version: "1" });
await mcp.connect(new StreamableHTTPClientTransport(new URL(`${routes}/mcp`), { requestInit: { headers } }));
assert.match((await mcp.callTool({ name: "read", arguments: { path: "note.txt" } })).content[0].text, /carried across/);
assert.match(
  (await mcp.callTool({ name: "grep", arguments: { pattern: "carried acros[s]", path: "note.txt" } })).content[0].text,
  /carried/,
);
await mcp.close();

const script = /<script[^>]* src="([^"]+)"/.exec(await (await fetch(origin)).text())[1];
assert.match(await (await fetch(new URL(script, origin))).text(), /ToolCallForward/);

await Promise.all(stopAll());
console.log("serve and host carried a file for curl and for an MCP client, and the console is served.");
