import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { type Block, content } from "../../protocol/content.js";
import { ToolError } from "../../protocol/tool-error.js";

/** Turns an MCP result into a tool's return value, or throws it as a `ToolError`. */
export function resultOf({ content: parts = [], structuredContent, isError }: CallToolResult): unknown {
  const blocks = parts.map(blockOf);
  const text = blocks.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
  const images = blocks.filter((block) => block.type === "image");
  if (isError) {
    const output = images.length > 0 ? content(images).withOutput(structuredContent) : structuredContent;
    throw new ToolError(text || "The tool reported a failure.", { output });
  }
  if (structuredContent === undefined) return images.length > 0 ? content(blocks) : text;
  return blocks.length > 0 ? content(blocks).withOutput(structuredContent) : structuredContent;
}

function blockOf(part: ContentBlock): Block {
  if (part.type === "text") return textBlock(part.text);
  if (part.type === "resource_link") {
    return textBlock(`[Resource ${part.name}: ${part.uri}]${part.description ? ` ${part.description}` : ""}`);
  }
  if (part.type !== "resource") return binaryBlock(part.data, part.mimeType, "Attachment");
  const { resource } = part;
  if ("text" in resource) return textBlock(`[Resource ${resource.uri}]\n${resource.text}`);
  return binaryBlock(resource.blob, resource.mimeType ?? "binary data", `Resource ${resource.uri}`);
}

const textBlock = (text: string): Block => ({ type: "text", text });

/** An image block, or a note in place of other binary data, which a model cannot read. */
function binaryBlock(base64: string, mimeType: string, what: string): Block {
  const data = Buffer.from(base64, "base64");
  if (mimeType.startsWith("image/")) return { type: "image", mimeType, data };
  return textBlock(`[${what}: ${data.length} bytes of ${mimeType}, which cannot be shown]`);
}
