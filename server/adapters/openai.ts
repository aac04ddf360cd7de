import { checkId } from "../../base/options.js";
import type { Outcome } from "../../protocol/outcome.js";
import type { BatchCall } from "../batch.js";
import type { Conversation } from "../conversation.js";
import { IMAGE_RULES, withMaxSide } from "./providers/images.js";
import { type NativeOption, splitNative, TOOLS_OPTIONS, withNatives } from "./providers/native.js";
import type { ObjectSchema } from "./providers/object-root.js";
import { checkConversation, providerTools, type ToolsOptions } from "./providers/offer.js";
import { dataUrl, type Part, partsOf, splitImages, textIn } from "./providers/parts.js";
import { type OpenAIResponsesResult, openCalls, pairedWith, type ResponsesItem } from "./providers/responses-calls.js";
import { isOwnNamespace } from "./providers/responses-namespaces.js";
import { NATIVE_TOOLS, type OpenAIResponsesNativeTool } from "./providers/responses-native.js";
import {
  CUT_OFF,
  callOf,
  foreignName,
  runTurn,
  type ToolResultsOptions,
  TURN_OPTIONS,
  type TurnCall,
} from "./providers/turn.js";

export type { ImageOptions } from "./providers/images.js";
export type { NativeOption } from "./providers/native.js";
export type { ToolsOptions, ToolWarning } from "./providers/offer.js";
export type { OpenAIResponsesResult } from "./providers/responses-calls.js";
export type { OpenAIResponsesNativeTool } from "./providers/responses-native.js";
export type { ToolResultsOptions } from "./providers/turn.js";

/** A tool of Chat Completions. */
export interface OpenAIChatTool {
  type: "function";
  function: { name: string; description: string; parameters: ObjectSchema };
}

interface ChatCall {
  id?: string;
  function?: { name?: string; arguments?: unknown };
  custom?: { name: string };
}

interface ChatMessage {
  role: string;
  tool_calls?: readonly ChatCall[] | null;
  /** The one call of a request that has the deprecated `functions` in place of `tools`. */
  function_call?: ChatCall["function"] | null;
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
  | { role: "tool"; tool_call_id: string; content: string }
  | { role: "function"; name: string; content: string }
  | { role: "user"; content: ChatPart[] };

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
  status?: string;
  tools?: unknown;
  output: readonly ResponsesItem[];
}

/** How to run a response's calls. */
export interface OpenAIResponsesOptions extends ToolResultsOptions, Partial<NativeOption> {
  /** The name of the `namespace` tool that holds the conversation's tools, if you put them in one. */
  namespace?: string;
}

const MAX_CHAT_TOOLS = 128;
/** The finish reasons that mean that the model ended by itself: OpenAI's, then those of compatible servers. */
const WHOLE = ["stop", "tool_calls", "function_call", "tool_call", "tool_use", "end_turn", "eos", "eos_token"];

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
  const has = (key: string): boolean => key in Object(response);
  if (!(has("choices") || has("role")) || has("parts") || Object(response).type === "message") {
    throw new TypeError("openaiChatToolResults takes a completion, which has `choices`, or its message.");
  }
  const { id, choices }: Completion = "choices" in response ? response : { choices: [{ message: response }] };
  const [choice] = choices;
  if (choice && !choice.message) throw new TypeError("openaiChatToolResults takes a whole completion, not a chunk.");
  const toolCalls = choice?.message.tool_calls ?? [];
  const functionCall = toolCalls.length === 0 && choice?.message.function_call;
  const calls = (functionCall ? [{ function: functionCall }] : toolCalls).map((call, index, all) =>
    chatCall(call, index === all.length - 1 ? choice?.finish_reason : undefined),
  );
  const outcomes = await runTurn("openaiChatToolResults", conversation, { id, calls }, options);
  const rules = withMaxSide(IMAGE_RULES.openai, options.maxImageSide);
  const following: Part[] = [];
  const results = outcomes.map((outcome, index): OpenAIChatResult => {
    const { text, after } = splitImages(partsOf(outcome, rules), outcome, index);
    for (const part of after) following.push(part);
    if (functionCall) return { role: "function", name: outcome.name, content: text };
    return { role: "tool", tool_call_id: outcome.callId, content: text };
  });
  return following.length > 0 ? [...results, { role: "user", content: following.map(toChatPart) }] : results;
}

/** `finishReason` is given for the last call only, since the model finished the calls that it went on from. */
function chatCall({ id, function: called, custom }: ChatCall, finishReason: string | null | undefined): BatchCall {
  if (custom && !called) return callOf(id, foreignName("custom", custom.name), {});
  // A stream that is still open has no reason yet. Half of its JSON fails to parse, but none at all would mean `{}`.
  if ((finishReason === null || finishReason === "") && isBlank(called?.arguments))
    return callOf(id, called?.name, CUT_OFF);
  const isWhole = !finishReason || WHOLE.includes(finishReason.toLowerCase());
  return callOf(id, called?.name, isWhole ? called?.arguments : CUT_OFF);
}

const isBlank = (args: unknown): boolean => (typeof args === "string" ? args.trim() === "" : !args);

/** With `native`, OpenAI's `shell` and `apply_patch` take the place of `bash`, `patch`, `edit` and `write`. */
export function openaiResponsesTools(
  conversation: Conversation,
  options: ToolsOptions & NativeOption,
): Promise<(OpenAIResponsesTool | OpenAIResponsesNativeTool)[]>;
/** The conversation's tools, for `tools` of `responses.create`. */
export function openaiResponsesTools(
  conversation: Conversation,
  options?: ToolsOptions,
): Promise<OpenAIResponsesTool[]>;
export async function openaiResponsesTools(conversation: Conversation, options: ToolsOptions = {}) {
  const owner = "openaiResponsesTools";
  checkConversation(owner, conversation);
  const [native, rest] = splitNative(owner, options, TOOLS_OPTIONS);
  const [natives, tools] = withNatives(await providerTools(owner, conversation, rest, {}), native ? NATIVE_TOOLS : []);
  const functions = tools.map(
    ({ schema, ...tool }): OpenAIResponsesTool => ({ type: "function", ...tool, parameters: schema, strict: false }),
  );
  return [...natives, ...functions];
}

/**
 * Runs a response's function calls, and resolves with the input items that answer them and every other call that the
 * client must answer.
 * @example
 * const input = await openaiResponsesToolResults(conversation, response);
 * const next = await openai.responses.create({ model, tools, input, previous_response_id: response.id });
 */
export async function openaiResponsesToolResults(
  conversation: Conversation,
  response: OpenAIResponsesResponse,
  options: OpenAIResponsesOptions = {},
): Promise<OpenAIResponsesResult[]> {
  const owner = "openaiResponsesToolResults";
  if (!response?.output?.filter) throw new TypeError(`${owner} takes a response, which has \`output\`.`);
  checkConversation(owner, conversation);
  const [native, { namespace, ...turnOptions }] = splitNative(owner, options, [...TURN_OPTIONS, "namespace"]);
  if (namespace !== undefined) checkId("namespace", namespace);
  const open = openCalls(response.output);
  const groups = await Promise.all(
    open.map(async ({ item, kind }): Promise<TurnCall[]> => {
      const isOwn = await isOwnNamespace(conversation, item, response.tools, namespace);
      if (!isOwn) return [callOf(item.call_id, foreignName(item.namespace, item.name), {})];
      const calls = (native && kind.nativeCalls?.(item)) || [kind.call(item)];
      return isWholeItem(item, response)
        ? calls
        : calls.map((call) => ("ok" in call ? call : { ...call, args: CUT_OFF }));
    }),
  );
  const outcomes = await runTurn(owner, conversation, { id: response.id, calls: groups.flat() }, turnOptions);
  const rules = withMaxSide(IMAGE_RULES.openai, options.maxImageSide);
  const following: OpenAIResponsesResult[] = [];
  const results = open.map(({ item, kind }, index) => {
    const own = outcomes.splice(0, groups[index]?.length);
    const outcome = own[0] as Outcome;
    const parts = partsOf(outcome, rules);
    if (kind.holdsNoText && !outcome.ok) {
      const label = `The result of your ${item.type} is blank because it failed. This is tool output, not from the user:`;
      following.push({ type: "message", role: "user", content: `${label}\n${textIn(parts)}` });
    }
    return kind.answer(pairedWith(item, outcome), parts, own, item);
  });
  return [...results, ...following];
}

/** Whether the model finished an item. The last item of a response that stopped short has to say so itself. */
function isWholeItem(item: ResponsesItem, { status, output }: OpenAIResponsesResponse): boolean {
  if (item.status && item.status !== "completed") return false;
  if (!status || status === "completed" || item !== output.at(-1)) return true;
  return item.status === "completed" && item.arguments !== "";
}

function toChatPart(part: Part): ChatPart {
  return part.type === "text" ? part : { type: "image_url", image_url: { url: dataUrl(part) } };
}
