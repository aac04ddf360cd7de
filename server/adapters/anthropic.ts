import type { Conversation } from "../conversation.js";
import type { ImageType } from "./providers/image-header.js";
import type { ObjectSchema } from "./providers/object-root.js";
import { providerTools, type ToolsOptions } from "./providers/offer.js";
import { IMAGE_RULES, type Part, partsOf, splitImages } from "./providers/parts.js";
import { CUT_OFF, callOf, runTurn, type ToolResultsOptions } from "./providers/turn.js";

export type { ToolsOptions, ToolWarning } from "./providers/offer.js";
export type { ToolResultsOptions } from "./providers/turn.js";

/** A tool of the Messages API. */
export interface AnthropicTool {
  name: string;
  description: string;
  input_schema: ObjectSchema;
}

/** The fields of the model's message that toolferry reads. */
export interface AnthropicResponse {
  id?: string;
  stop_reason?: string | null;
  content: string | readonly { type: string; id?: unknown; name?: unknown; input?: unknown }[];
}

type ContentBlock =
  { type: "text"; text: string } | { type: "image"; source: { type: "base64"; media_type: ImageType; data: string } };

interface ResultBlock {
  type: "tool_result";
  tool_use_id: string;
  content: ContentBlock[];
  is_error?: true;
}

/** The user message that answers the model's calls. */
export interface AnthropicResult {
  role: "user";
  content: (ResultBlock | ContentBlock)[];
}

const STOPPED_SHORT = ["max_tokens", "model_context_window_exceeded", "refusal"];

/**
 * The conversation's tools, for `tools` of `messages.create`.
 * @example
 * const response = await anthropic.messages.create({ model, max_tokens, messages, tools: await anthropicTools(conversation) });
 */
export async function anthropicTools(conversation: Conversation, options: ToolsOptions = {}): Promise<AnthropicTool[]> {
  const tools = await providerTools("anthropicTools", conversation, options, { plainNames: true });
  return tools.map(({ name, description, schema }) => ({ name, description, input_schema: schema }));
}

/**
 * Runs a message's calls, and resolves with the one user message that answers them, or with none if there were no
 * calls.
 * @example
 * const results = await anthropicToolResults(conversation, response);
 * messages.push({ role: "assistant", content: response.content }, ...results);
 */
export async function anthropicToolResults(
  conversation: Conversation,
  response: AnthropicResponse,
  options: ToolResultsOptions = {},
): Promise<AnthropicResult[]> {
  const blocks = typeof response?.content === "string" ? [] : response?.content;
  if (!blocks?.filter) throw new TypeError("anthropicToolResults takes the model's message, which has `content`.");
  // The input of a call that was cut off is still a valid object, perhaps holding half of a file, so it must not run.
  const unfinished = STOPPED_SHORT.includes(response.stop_reason ?? "") ? blocks.at(-1) : undefined;
  const calls = blocks
    .filter((block) => block.type === "tool_use")
    .map((block) => callOf(block.id, block.name, block === unfinished ? CUT_OFF : block.input));
  const outcomes = await runTurn("anthropicToolResults", conversation, { id: response.id, calls }, options);
  const following: Part[] = [];
  const results = outcomes.map((outcome, index): ResultBlock => {
    const parts = partsOf(outcome, IMAGE_RULES.anthropic);
    const result = { type: "tool_result", tool_use_id: outcome.callId } as const;
    if (outcome.ok) return { ...result, content: parts.map(toBlock) };
    // Anthropic takes only text in an error result.
    const { text, after } = splitImages(parts, outcome, index);
    for (const part of after) following.push(part);
    return { ...result, content: [{ type: "text", text }], is_error: true };
  });
  return results.length > 0 ? [{ role: "user", content: [...results, ...following.map(toBlock)] }] : [];
}

function toBlock(part: Part): ContentBlock {
  if (part.type === "text") return part;
  return { type: "image", source: { type: "base64", media_type: part.mimeType, data: part.data } };
}
