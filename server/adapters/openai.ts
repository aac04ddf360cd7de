import type { Conversation } from "../conversation.js";
import type { ObjectSchema } from "./providers/object-root.js";
import { providerTools, type ToolsOptions } from "./providers/offer.js";
import { IMAGE_RULES, type ImagePart, imagesIn, type Part, partsOf, splitImages, textIn } from "./providers/parts.js";
import { CUT_OFF, callOf, runTurn, type ToolResultsOptions } from "./providers/turn.js";

export type { ToolsOptions, ToolWarning } from "./providers/offer.js";
export type { ToolResultsOptions } from "./providers/turn.js";

/** A tool of Chat Completions. */
export interface OpenAIChatTool {
  type: "function";
  function: { name: string; description: string; parameters: ObjectSchema };
}

interface ChatMessage {
  role: string;
  tool_calls?:
    | readonly { id?: string; function?: { name?: string; arguments?: unknown }; custom?: { name: string } }[]
    | null;
}

interface Completion {
  id?: string;
  choices: readonly { message: ChatMessage; finish_reason?: string | null }[];
}

/** The fields that toolferry reads of a completion, or of its message alone. */
export type OpenAIChatResponse = Completion | ChatMessage;

type ChatPart = { type: "text"; text: string } | { type: "image_url"; image_url: { url: string } };

/** A call's result, or the user message that follows all the results and holds their images. */
export type OpenAIChatResult =
  { role: "tool"; tool_call_id: string; content: string } | { role: "user"; content: ChatPart[] };

/** A tool of the Responses API. */
export interface OpenAIResponsesTool {
  type: "function";
  name: string;
  description: string;
  parameters: ObjectSchema;
  /** Strict mode, the API's default, would make every optional argument required. */
  strict: false;
}

/** The fields of a response that toolferry reads. */
export interface OpenAIResponsesResponse {
  id?: string;
  output: readonly { type: string; call_id?: unknown; name?: unknown; arguments?: unknown; status?: unknown }[];
}

type ResponsesPart = { type: "input_text"; text: string } | { type: "input_image"; image_url: string; detail: "auto" };

/** The input item that answers one call. */
export interface OpenAIResponsesResult {
  type: "function_call_output";
  call_id: string;
  output: string | ResponsesPart[];
}

const MAX_CHAT_TOOLS = 128;

/**
 * The conversation's tools, for `tools` of `chat.completions.create`. It is undefined if there are none, since the
 * API refuses an empty list.
 */
export async function openaiChatTools(
  conversation: Conversation,
  options: ToolsOptions = {},
): Promise<OpenAIChatTool[] | undefined> {
  const tools = await providerTools("openaiChatTools", conversation, options, { maxTools: MAX_CHAT_TOOLS });
  if (tools.length === 0) return undefined;
  return tools.map(({ schema, ...tool }) => ({ type: "function", function: { ...tool, parameters: schema } }));
}

/**
 * Runs the calls of a completion's first choice, and resolves with the messages that answer it: none if it made no call.
 * @example
 * const results = await openaiChatToolResults(conversation, completion);
 * messages.push(completion.choices[0].message, ...results);
 */
export async function openaiChatToolResults(
  conversation: Conversation,
  response: OpenAIChatResponse,
  options: ToolResultsOptions = {},
): Promise<OpenAIChatResult[]> {
  if (!["choices", "role"].some((key) => key in Object(response))) {
    throw new TypeError("openaiChatToolResults takes a completion, which has `choices`, or its message.");
  }
  const { id, choices }: Completion = "choices" in response ? response : { choices: [{ message: response }] };
  const [choice] = choices;
  const calls = (choice?.message.tool_calls ?? []).map((call, index, all) => {
    const unfinished = index === all.length - 1 && choice?.finish_reason === "length";
    const args = call.function?.arguments || (unfinished ? CUT_OFF : "");
    return callOf(call.id, (call.function ?? call.custom)?.name, args);
  });
  const outcomes = await runTurn("openaiChatToolResults", conversation, { id, calls }, options);
  const following: Part[] = [];
  const results = outcomes.map((outcome, index): OpenAIChatResult => {
    const { text, after } = splitImages(partsOf(outcome, IMAGE_RULES.openai), outcome, index);
    for (const part of after) following.push(part);
    return { role: "tool", tool_call_id: outcome.callId, content: text };
  });
  return following.length > 0 ? [...results, { role: "user", content: following.map(toChatPart) }] : results;
}

/** The conversation's tools, for `tools` of `responses.create`. */
export async function openaiResponsesTools(
  conversation: Conversation,
  options: ToolsOptions = {},
): Promise<OpenAIResponsesTool[]> {
  const tools = await providerTools("openaiResponsesTools", conversation, options, {});
  return tools.map(({ schema, ...tool }) => ({ type: "function", ...tool, parameters: schema, strict: false }));
}

/**
 * Runs a response's function calls, and resolves with the input items that answer them.
 * @example
 * const input = await openaiResponsesToolResults(conversation, response);
 * const next = await openai.responses.create({ model, tools, input, previous_response_id: response.id });
 */
export async function openaiResponsesToolResults(
  conversation: Conversation,
  response: OpenAIResponsesResponse,
  options: ToolResultsOptions = {},
): Promise<OpenAIResponsesResult[]> {
  if (!response?.output?.filter)
    throw new TypeError("openaiResponsesToolResults takes a response, which has `output`.");
  const calls = response.output
    .filter((item) => item.type === "function_call")
    .map((item) => callOf(item.call_id, item.name, item.status === "incomplete" ? CUT_OFF : item.arguments));
  const outcomes = await runTurn("openaiResponsesToolResults", conversation, { id: response.id, calls }, options);
  return outcomes.map((outcome) => {
    const parts = partsOf(outcome, IMAGE_RULES.openai);
    const output = imagesIn(parts).length > 0 ? parts.map(toResponsesPart) : textIn(parts);
    return { type: "function_call_output", call_id: outcome.callId, output };
  });
}

const dataUrl = ({ mimeType, data }: ImagePart): string => `data:${mimeType};base64,${data}`;

function toChatPart(part: Part): ChatPart {
  return part.type === "text" ? part : { type: "image_url", image_url: { url: dataUrl(part) } };
}

function toResponsesPart(part: Part): ResponsesPart {
  if (part.type === "text") return { type: "input_text", text: part.text };
  return { type: "input_image", image_url: dataUrl(part), detail: "auto" };
}
