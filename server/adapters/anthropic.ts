import type { Outcome } from "../../protocol/outcome.js";
import { isRecord } from "../../protocol/value.js";
import type { Conversation } from "../conversation.js";
import { type AnthropicNativeTool, NATIVE_TOOLS, runWithNatives } from "./providers/anthropic-native.js";
import type { ImageType } from "./providers/image-header.js";
import { IMAGE_RULES, type ImageRules, leftOut, withMaxSide } from "./providers/images.js";
import { type NativeOption, splitNative, TOOLS_OPTIONS, withNatives } from "./providers/native.js";
import type { ObjectSchema } from "./providers/object-root.js";
import { checkConversation, providerTools, type ToolsOptions } from "./providers/offer.js";
import { type Part, partsOf, splitImages } from "./providers/parts.js";
import {
  CUT_OFF,
  callOf,
  foreignName,
  runTurn,
  type ToolResultsOptions,
  TURN_OPTIONS,
  type TurnCall,
} from "./providers/turn.js";

export type { AnthropicNativeTool } from "./providers/anthropic-native.js";
export type { ImageOptions } from "./providers/images.js";
export type { NativeOption } from "./providers/native.js";
export type { ToolsOptions, ToolWarning } from "./providers/offer.js";
export type { ToolResultsOptions } from "./providers/turn.js";

/** A tool of the Messages API. */
export interface AnthropicTool {
  name: string;
  description: string;
  input_schema: ObjectSchema;
}

interface ResponseBlock {
  type: string;
  id?: unknown;
  name?: unknown;
  input?: unknown;
  toolset_name?: unknown;
  caller?: unknown;
}

/** The fields of the model's message that toolferry reads. */
export interface AnthropicResponse {
  id?: string;
  stop_reason?: string | null;
  content: string | readonly ResponseBlock[];
}

type ContentBlock =
  { type: "text"; text: string } | { type: "image"; source: { type: "base64"; media_type: ImageType; data: string } };

interface ResultBlock {
  type: "tool_result";
  tool_use_id: string;
  content: ContentBlock[];
  is_error?: true;
  toolset_name?: string;
}

/** The user message that answers the model's calls. */
export interface AnthropicResult {
  role: "user";
  content: (ResultBlock | ContentBlock)[];
}

/** The stop reasons that come only between blocks. A stop sequence can match inside a call's input. */
const WHOLE = ["tool_use", "end_turn", "pause_turn"];
/** A request with more images than `count` has this tighter limit on their sides. */
const MANY_IMAGES = { count: 20, maxSide: 2000 };

/** With `native`, Anthropic's `bash` and text editor take the place of `bash`, `read`, `write` and `edit`. */
export function anthropicTools(
  conversation: Conversation,
  options: ToolsOptions & NativeOption,
): Promise<(AnthropicTool | AnthropicNativeTool)[]>;
/**
 * The conversation's tools, for `tools` of `messages.create`.
 * @example
 * const response = await anthropic.messages.create({ model, max_tokens, messages, tools: await anthropicTools(conversation) });
 */
export function anthropicTools(conversation: Conversation, options?: ToolsOptions): Promise<AnthropicTool[]>;
export async function anthropicTools(conversation: Conversation, options: ToolsOptions = {}) {
  const owner = "anthropicTools";
  checkConversation(owner, conversation);
  const [native, rest] = splitNative(owner, options, TOOLS_OPTIONS);
  const all = await providerTools(owner, conversation, rest, { plainNames: true });
  const [natives, tools] = withNatives(all, native ? NATIVE_TOOLS : []);
  return [...natives, ...tools.map(({ name, description, schema }) => ({ name, description, input_schema: schema }))];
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
  options: ToolResultsOptions & Partial<NativeOption> = {},
): Promise<AnthropicResult[]> {
  const blocks = typeof response?.content === "string" ? [] : response?.content;
  if (!blocks?.filter || Object(response).tool_calls?.length > 0) {
    throw new TypeError("anthropicToolResults takes the model's message, which has `content`.");
  }
  const uses: ResponseBlock[] = [];
  const calls = blocks.flatMap((block, index) => {
    if (block.type !== "tool_use") return [];
    uses.push(block);
    const name = block.toolset_name ? foreignName(block.toolset_name, block.name) : block.name;
    return callOf(block.id, name, isWhole(block, blocks[index + 1], response.stop_reason) ? block.input : CUT_OFF);
  });
  const owner = "anthropicToolResults";
  checkConversation(owner, conversation);
  const [native, turnOptions] = splitNative(owner, options, TURN_OPTIONS);
  const run = (each: TurnCall[]) => runTurn(owner, conversation, { id: response.id, calls: each }, turnOptions);
  const outcomes = await (native ? runWithNatives(calls, run) : run(calls));
  const rules = withMaxSide(imageRules(outcomes), options.maxImageSide);
  const hasCallFromCode = uses.some(isFromCode);
  const following: Part[] = [];
  const results = outcomes.map((outcome, index): ResultBlock => {
    const use = uses[index] as ResponseBlock;
    // Code takes only text as a result, and while code waits, the message may hold nothing after the results.
    const textOnly = isFromCode(use) || (hasCallFromCode && !outcome.ok);
    const parts = partsOf(outcome, rules).map((part) =>
      textOnly && part.type === "image" ? leftOut("this result can hold only text while code execution waits") : part,
    );
    const toolset = typeof use.toolset_name === "string" && { toolset_name: use.toolset_name };
    const result = { type: "tool_result", tool_use_id: outcome.callId, ...toolset } as const;
    if (outcome.ok) return { ...result, content: parts.map(toBlock) };
    // Anthropic takes only text in an error result.
    const { text, after } = splitImages(parts, outcome, index);
    for (const part of after) following.push(part);
    return { ...result, content: [{ type: "text", text }], is_error: true };
  });
  return results.length > 0 ? [{ role: "user", content: [...results, ...following.map(toBlock)] }] : [];
}

/** Whether the model finished a call. The input of one that was cut off is still an object, perhaps with half a file. */
function isWhole(
  block: ResponseBlock,
  next: ResponseBlock | undefined,
  stopReason: string | null | undefined,
): boolean {
  // The SDK's types say to run no call of such a response.
  if (stopReason === "schema_enforcement_failed") return false;
  // A `fallback` block marks where a model was stopped and another took over.
  if (next) return next.type !== "fallback";
  if (stopReason === null) return hasArrived(block);
  return !stopReason || WHOLE.includes(stopReason);
}

/**
 * Whether the last call of a message that is still streaming has all of its input. The SDK starts the input as `{}`,
 * and then closes the brackets of the text so far, which it keeps in `__json_buf`.
 */
function hasArrived(block: ResponseBlock): boolean {
  if (!("__json_buf" in block)) return Object.keys(Object(block.input)).length > 0;
  try {
    return isRecord(JSON.parse(String(block.__json_buf)));
  } catch {
    return false;
  }
}

const isFromCode = ({ caller }: ResponseBlock): boolean => isRecord(caller) && caller.type !== "direct";

function imageRules(outcomes: Outcome[]): ImageRules {
  const images = outcomes.flatMap(({ content }) => content.filter(({ type }) => type === "image"));
  return withMaxSide(IMAGE_RULES.anthropic, images.length > MANY_IMAGES.count ? MANY_IMAGES.maxSide : undefined);
}

function toBlock(part: Part): ContentBlock {
  if (part.type === "text") return part;
  return { type: "image", source: { type: "base64", media_type: part.mimeType, data: part.data } };
}
