export { type McpConfig, type McpServerConfig, readMcpConfig } from "./config.js";
export { type McpHost, type McpHostOptions, mcpHost } from "./host.js";
export type { McpServerEvent } from "./lent-server.js";
