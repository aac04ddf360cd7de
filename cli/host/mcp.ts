import { type McpHost, type McpServerEvent, mcpHost, readMcpConfig } from "../../client/mcp-host/index.js";
import type { Tool } from "../../protocol/tool.js";
import type { Activity } from "./activity.js";

/** Reads the file now, so that a mistake shows before connecting, and gives the function that starts its servers. */
export async function prepareMcp(
  file: string,
  root: string,
  activity: Activity,
): Promise<(adapt: (tool: Tool) => Tool) => McpHost> {
  const { servers, warnings } = await readMcpConfig(file, { root });
  for (const warning of warnings) activity.show("warning", warning);
  const names = Object.keys(servers);
  const lastReasons = new Map<string, string>();
  const onEvent = (event: McpServerEvent): void => {
    const owner = `MCP server ${event.server}`;
    if (event.type === "warning") activity.show("warning", `${owner}: ${event.message}`);
    else if (event.type === "tools") {
      lastReasons.delete(event.server);
      activity.show("good", `${owner} offers ${event.tools.join(", ") || "no tools"}`);
    } else if (lastReasons.get(event.server) !== event.reason) {
      // Each cause is logged once, however often the server is restarted.
      lastReasons.set(event.server, event.reason);
      const said = event.stderr && ` Its last output: ${event.stderr.replace(/\s+/g, " ")}`;
      activity.show("bad", `${owner} is down, and will be restarted: ${event.reason}.${said}`);
    }
  };
  return (adapt) => {
    if (names.length > 0) activity.show("note", `Starting MCP servers: ${names.join(", ")}`);
    else activity.show("warning", `${file} has no MCP server to start.`);
    return mcpHost(servers, { adapt, onEvent });
  };
}
