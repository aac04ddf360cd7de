import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { mcpHost } from "toolferry/mcp-host";
import { onTestFinished } from "vitest";
import { startServer } from "../support/pair.js";

const script = (name: string, ...args: string[]) => ({
  command: process.execPath,
  args: [fileURLToPath(new URL(name, import.meta.url)), ...args],
});

export const sdkServer = (revision = "2025") => script("stdio-server.mjs", revision);

/** A server that lists these tools. A string stands for a tool of that name, and an object gets a schema if it has none. */
export function listing(...tools: any[]) {
  const whole = tools.map((tool) => ({
    inputSchema: { type: "object" },
    ...(typeof tool === "string" ? { name: tool } : tool),
  }));
  return script("listing-server.mjs", JSON.stringify(whole));
}

/** A server that gives these pages in turn, each a tool's name and a `nextCursor`, and lets a call dictate its answer. */
export const paging = (...pages: unknown[][]) => script("scripted-server.mjs", JSON.stringify(pages));

/** A toolferry server, and a client that lends it these MCP servers' tools. */
export async function lend(servers: any, { listen, server, ...options }: any = {}) {
  const started = await startServer(server);
  const events: any[] = [];
  const host = mcpHost(servers, { waitMs: 30_000, onEvent: (event) => events.push(event), ...options });
  onTestFinished(() => host.close());
  const listener = await host.listen(await started.join(), "c1", { trust: "full", ...listen });
  const names = async () => (await started.conversation.tools()).map((tool) => tool.name);
  return { ...started, host, listener, events, names };
}

/** A process that has ended but has not been reaped does not count. */
export function isRunning(pid: number | string): boolean {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).includes("Z");
  } catch (error: any) {
    if (error.status === 1) return false;
    throw error;
  }
}
