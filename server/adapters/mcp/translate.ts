import type { CallToolResult, Tool as McpTool, Progress } from "@modelcontextprotocol/server";
import { toBase64 } from "../../../base/codec/base64.js";
import { toJsonText } from "../../../base/codec/json-text.js";
import type { Outcome } from "../../../protocol/outcome.js";
import { isIdempotent, type JsonSchema, type ToolSpec } from "../../../protocol/tool.js";
import { isRecord } from "../../../protocol/value.js";

export function listedTool(tool: ToolSpec): McpTool {
  const { name, description, effect, prepares, outbound } = tool;
  const annotations = {
    readOnlyHint: effect === "read",
    // `prepare` may find that one call of a writing tool is destructive.
    destructiveHint: effect === "destructive" || (effect === "write" && prepares === true),
    idempotentHint: isIdempotent(tool),
    openWorldHint: outbound,
  };
  return { name, description, inputSchema: listedSchema(withoutHeaders(tool.inputSchema)), annotations };
}

/**
 * `x-mcp-header` asks a client to repeat an argument in a header, which the server must then check. Nothing here reads
 * such headers, and a client drops a tool that has the keyword in the wrong place.
 */
function withoutHeaders(schema: JsonSchema): JsonSchema {
  const isKeyword = (key: string, value: unknown): boolean => key === "x-mcp-header" && typeof value === "string";
  return JSON.parse(JSON.stringify(schema, (key, value) => (isKeyword(key, value) ? undefined : value)));
}

/**
 * An MCP client refuses the whole list if one schema is not of this shape. Calls are still checked against the original
 * schema.
 */
function listedSchema({ $schema, properties, required, ...rest }: JsonSchema): McpTool["inputSchema"] {
  const spelt = (schema: unknown): unknown => (isRecord(schema) ? schema : schema === false ? { not: {} } : {});
  const members = isRecord(properties) && Object.entries(properties).map(([name, schema]) => [name, spelt(schema)]);
  return {
    ...(typeof $schema === "string" && { $schema }),
    ...rest,
    type: "object",
    ...(members && { properties: Object.fromEntries(members) }),
    ...(Array.isArray(required) && { required: required.filter((name) => typeof name === "string") }),
  };
}

export function callResult(
  { ok, callId, content, output, error }: Outcome,
  maxStructuredBytes: number,
): CallToolResult {
  const json = maxStructuredBytes > 0 ? objectJson(output) : undefined;
  const bytes = Buffer.byteLength(json ?? "");
  const isOver = bytes > maxStructuredBytes;
  return {
    content: content.map((block) => (block.type === "image" ? { ...block, data: toBase64(block.data) } : block)),
    ...(json && !isOver && { structuredContent: JSON.parse(json) }),
    isError: !ok,
    _meta: {
      "toolferry/callId": callId,
      ...(error && { "toolferry/error": error }),
      ...(isOver && { "toolferry/omittedBytes": bytes }),
    },
  };
}

/** An `aroundCall` can return an output that is not data. The call has run, so its result is sent without the output. */
function objectJson(output: unknown): string | undefined {
  try {
    return isRecord(output) ? toJsonText(output) : undefined;
  } catch {
    return undefined;
  }
}

/** MCP wants a number that grows with each update. A tool may give its own; otherwise updates are counted. */
export function nextProgress(update: unknown, last: number | undefined): Progress {
  if (isRecord(update) && typeof update.progress === "number" && update.progress > (last ?? -1)) {
    const { progress, total, message } = update;
    return { progress, ...(typeof total === "number" && { total }), ...(typeof message === "string" && { message }) };
  }
  return { progress: (last ?? 0) + 1, message: typeof update === "string" ? update : toJsonText(update ?? null) };
}
