export { type McpConfig, type McpConfigOptions, type McpServerConfig, readMcpConfig } from "./config.js";
export { type McpHost, type McpHostOptions, mcpHost } from "./host.js";
export type { McpServerEvent } from "./lent-server.js";
