// Compiled, never run: each adapter's values go into its official SDK, and the SDK's into the adapter, without a cast.
import type Anthropic from "@anthropic-ai/sdk";
import type { Content, GoogleGenAI } from "@google/genai";
import { generateText, type LanguageModel, stepCountIs, streamText, wrapLanguageModel } from "ai";
import type OpenAI from "openai";
import { aiSdkTools, imagesAfterResults } from "toolferry/ai-sdk";
import { anthropicToolResults, anthropicTools } from "toolferry/anthropic";
import { geminiToolResults, geminiTools } from "toolferry/gemini";
import {
  openaiChatToolResults,
  openaiChatTools,
  openaiResponsesToolResults,
  openaiResponsesTools,
} from "toolferry/openai";
import type { Conversation } from "toolferry/server";

declare const conversation: Conversation;
declare const model: string;

export async function anthropic(sdk: Anthropic, messages: Anthropic.MessageParam[]) {
  const tools = await anthropicTools(conversation);
  const response = await sdk.messages.create({ model, max_tokens: 4096, messages, tools });
  messages.push(
    { role: "assistant", content: response.content },
    ...(await anthropicToolResults(conversation, response)),
  );
  const beta = await sdk.beta.messages.create({ model, max_tokens: 4096, messages, tools });
  for (const message of [beta, ...messages]) await anthropicToolResults(conversation, message);
}

export async function chat(sdk: OpenAI, messages: OpenAI.ChatCompletionMessageParam[]) {
  const completion = await sdk.chat.completions.create({ model, messages, tools: await openaiChatTools(conversation) });
  messages.push(...(await openaiChatToolResults(conversation, completion)));
  for (const { message } of completion.choices) await openaiChatToolResults(conversation, message);
}

export async function responses(sdk: OpenAI) {
  const tools = await openaiResponsesTools(conversation);
  const response = await sdk.responses.create({ model, tools, input: "Go" });
  const input = await openaiResponsesToolResults(conversation, response);
  await sdk.responses.create({ model, tools, input, previous_response_id: response.id });
}

export async function native(claude: Anthropic, gpt: OpenAI, messages: Anthropic.MessageParam[], native: boolean) {
  const tools = await anthropicTools(conversation, { native: true });
  const message = await claude.messages.create({ model, max_tokens: 4096, messages, tools });
  await claude.beta.messages.create({ model, max_tokens: 4096, messages, tools });
  messages.push(...(await anthropicToolResults(conversation, message, { native: true })));

  const offered = await openaiResponsesTools(conversation, { native });
  const response = await gpt.responses.create({ model, tools: offered, input: "Go" });
  const input = await openaiResponsesToolResults(conversation, response, { native });
  await gpt.responses.create({ model, tools: offered, input, previous_response_id: response.id });
  return (await anthropicTools(conversation)).map((tool) => tool.input_schema);
}

export async function gemini(sdk: GoogleGenAI, contents: Content[]) {
  const response = await sdk.models.generateContent({
    model,
    contents,
    config: { tools: await geminiTools(conversation) },
  });
  contents.push(...(await geminiToolResults(conversation, response)));
  for (const content of contents) await geminiToolResults(conversation, content);
}

export async function aiSdk(model: LanguageModel) {
  const tools = await aiSdkTools(conversation);
  await generateText({ model, prompt: "Go", tools, stopWhen: stepCountIs(20) });
  streamText({ model, prompt: "Go", tools });
  if (typeof model !== "string" && model.specificationVersion === "v3")
    wrapLanguageModel({ model, middleware: imagesAfterResults() });
}
