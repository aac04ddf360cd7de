import type { Conversation } from "../conversation.js";
import { IMAGE_RULES, type ImagePart, withMaxSide } from "./providers/images.js";
import type { ObjectSchema } from "./providers/object-root.js";
import { providerTools, type ToolsOptions } from "./providers/offer.js";
import { imagesIn, type Part, partsOf, splitImages, textIn } from "./providers/parts.js";
import { CUT_OFF, callOf, runTurn, type ToolResultsOptions } from "./providers/turn.js";

export type { ImageOptions } from "./providers/images.js";
export type { ToolsOptions, ToolWarning } from "./providers/offer.js";
export type { ToolResultsOptions } from "./providers/turn.js";

/** All of a conversation's functions, which Gemini takes as one tool. */
export interface GeminiTool {
  functionDeclarations: { name: string; description: string; parametersJsonSchema: ObjectSchema }[];
}

interface FunctionCall {
  id?: string;
  name?: string;
  args?: unknown;
  partialArgs?: readonly unknown[];
  willContinue?: boolean;
}

interface ModelContent {
  role?: string;
  parts?: readonly { text?: string; functionCall?: FunctionCall }[];
}

/** The fields that toolferry reads of a response, or of its content alone. */
export interface GeminiResponse extends ModelContent {
  responseId?: string;
  modelVersion?: string;
  candidates?: readonly { content?: ModelContent; finishReason?: string }[];
}

interface InlineData {
  inlineData: { mimeType: string; data: string };
}

interface FunctionResponse {
  id?: string;
  name: string;
  response: { output: string } | { error: string };
  parts?: InlineData[];
}

/** The content that answers the model's calls, or a second content that holds their images. */
export interface GeminiResult {
  role: "user";
  parts: ({ functionResponse: FunctionResponse } | { text: string } | InlineData)[];
}

const MAX_FUNCTIONS = 512;

/** The conversation's tools, for `config.tools` of `generateContent`. */
export async function geminiTools(conversation: Conversation, options: ToolsOptions = {}): Promise<GeminiTool[]> {
  const tools = await providerTools("geminiTools", conversation, options, { maxTools: MAX_FUNCTIONS });
  const functionDeclarations = tools.map(({ schema, ...tool }) => ({ ...tool, parametersJsonSchema: schema }));
  return tools.length > 0 ? [{ functionDeclarations }] : [];
}

/**
 * Runs the calls of a response's first candidate, and resolves with the contents that answer it: none if it made no call.
 * @example
 * const results = await geminiToolResults(conversation, response);
 * contents.push(response.candidates[0].content, ...results);
 */
export async function geminiToolResults(
  conversation: Conversation,
  response: GeminiResponse,
  options: ToolResultsOptions = {},
): Promise<GeminiResult[]> {
  // A response to a blocked prompt has only `promptFeedback`.
  if (
    !["candidates", "promptFeedback", "parts", "role"].some((key) => key in Object(response)) ||
    "content" in response
  ) {
    throw new TypeError("geminiToolResults takes a response, which has `candidates`, or its content.");
  }
  const { content = response, finishReason } = response.candidates?.[0] ?? {};
  const calls = (content?.parts ?? [])
    .flatMap(({ functionCall }) => functionCall ?? [])
    .map((call, index, all) => {
      // A call whose arguments are streamed comes in pieces, and no piece has them all.
      const isPiece = call.willContinue || call.partialArgs?.length;
      const stoppedShort = index === all.length - 1 && finishReason && finishReason !== "STOP";
      return callOf(call.id, call.name, isPiece || stoppedShort ? CUT_OFF : call.args);
    });
  const outcomes = await runTurn("geminiToolResults", conversation, { id: response.responseId, calls }, options);
  // Models before Gemini 3 refuse an image inside a function's response.
  const imagesInside = Number(/gemini-(\d+)/.exec(response.modelVersion ?? "")?.[1]) >= 3;
  const following: Part[] = [];
  const results = outcomes.map((outcome, index) => {
    const parts = partsOf(outcome, withMaxSide(IMAGE_RULES.gemini, options.maxImageSide));
    const { text, after } = imagesInside ? { text: textIn(parts), after: [] } : splitImages(parts, outcome, index);
    for (const part of after) following.push(part);
    const functionResponse: FunctionResponse = {
      ...(outcome.callId !== "" && { id: outcome.callId }),
      name: outcome.name,
      response: outcome.ok ? { output: text } : { error: text },
    };
    if (imagesInside && imagesIn(parts).length > 0) functionResponse.parts = imagesIn(parts).map(inline);
    return { functionResponse };
  });
  const images = following.map((part) => (part.type === "text" ? { text: part.text } : inline(part)));
  return [results, images].filter((parts) => parts.length > 0).map((parts) => ({ role: "user", parts }));
}

const inline = ({ mimeType, data }: ImagePart): InlineData => ({ inlineData: { mimeType, data } });
