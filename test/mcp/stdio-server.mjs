// A stdio MCP server on the official SDK. With "2026" it refuses the older revisions.
import { spawn } from "node:child_process";
import { Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const text = (said) => ({ content: [{ type: "text", text: String(said) }] });
const data = (structuredContent) => ({ content: [], structuredContent });
const PNG = { type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" };
let cancellations = 0;

function build() {
  const server = new Server({ name: "fixture", version: "1" }, { capabilities: { tools: { listChanged: true } } });
  const report = (request, progress) =>
    request.notify({
      method: "notifications/progress",
      params: { progressToken: request._meta.progressToken, progress, total: 2 },
    });
  const tools = {
    state: () => data({ pid: process.pid, env: { ...process.env }, cancellations }),
    mixed: () => ({
      content: [
        { type: "text", text: "Look:" },
        PNG,
        { type: "audio", mimeType: "audio/wav", data: "AAAA" },
        { type: "resource", resource: { uri: "note://a", text: "A note" } },
        { type: "resource_link", uri: "note://b", name: "b" },
      ],
      structuredContent: { count: 1 },
    }),
    fail: () => ({ ...text("No such row."), isError: true }),
    throw: () => Promise.reject(new Error("It broke.")),
    steps: async (_, request) => {
      await Promise.all([report(request, 1), report(request, 2)]);
      return text("done");
    },
    wait: (_, request) => {
      request.signal.addEventListener("abort", () => cancellations++);
      return report(request, 1).then(() => new Promise(() => {}));
    },
    crash: () => process.exit(3),
    // The child holds the pipes, is in a session of its own, and ignores SIGTERM.
    fork: () => text(spawn("sh", ["-c", "trap '' TERM; exec sleep 120"], { stdio: "inherit", detached: true }).pid),
    add: async ({ name }) => {
      tools[name] = () => text(name);
      await server.sendToolListChanged();
      return text("added");
    },
  };
  const list = () => Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } }));
  server.setRequestHandler("tools/list", () => ({ tools: list() }));
  server.setRequestHandler("tools/call", ({ params }, { mcpReq }) => tools[params.name](params.arguments, mcpReq));
  return server;
}

serveStdio(build, process.argv[2] === "2026" ? { legacy: "reject" } : {});
