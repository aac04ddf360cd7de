// The model loop, for an Anthropic or an OpenAI-compatible endpoint. Each SDK reads its key and base URL from the environment.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { anthropicToolResults, anthropicTools } from "toolferry/anthropic";
import { openaiChatToolResults, openaiChatTools } from "toolferry/openai";
import type { Conversation, Outcome } from "toolferry/server";
import { systemPrompt } from "./prompt.js";

export interface Turn {
  signal: AbortSignal;
  onText(text: string): void;
  onOutcome(outcome: Outcome): void;
}

/** A chat with a model, which keeps its history. */
export interface Chat {
  add(prompt: string): void;
  /** Gets one response and runs its calls. Resolves with whether the model has results to read. */
  step(turn: Turn): Promise<boolean>;
}

/** @throws Error if the environment names no model or no key. */
export function chatFromEnvironment(conversation: Conversation): Chat {
  const { MODEL, ANTHROPIC_API_KEY, OPENAI_API_KEY } = process.env;
  if (MODEL && ANTHROPIC_API_KEY) return anthropicChat(conversation, MODEL);
  if (MODEL && OPENAI_API_KEY) return openaiChat(conversation, MODEL);
  throw new Error(
    "Set MODEL, and ANTHROPIC_API_KEY or OPENAI_API_KEY. A local endpoint takes any key, with OPENAI_BASE_URL.",
  );
}

function anthropicChat(conversation: Conversation, model: string): Chat {
  const anthropic = new Anthropic();
  const messages: Anthropic.MessageParam[] = [];
  return {
    add: (content) => messages.push({ role: "user", content }),
    async step({ signal, onText, onOutcome }) {
      const tools = await anthropicTools(conversation);
      const stream = anthropic.messages.stream(
        { model, max_tokens: 8192, system: await systemPrompt(conversation), messages, tools },
        { signal },
      );
      const response = await stream.on("text", onText).finalMessage();
      const results = await anthropicToolResults(conversation, response, { signal, onOutcome });
      if (response.content.length > 0) messages.push({ role: "assistant", content: response.content }, ...results);
      return results.length > 0;
    },
  };
}

function openaiChat(conversation: Conversation, model: string): Chat {
  const openai = new OpenAI();
  const messages: OpenAI.ChatCompletionMessageParam[] = [];
  return {
    add: (content) => messages.push({ role: "user", content }),
    async step({ signal, onText, onOutcome }) {
      const tools = await openaiChatTools(conversation);
      const system = { role: "system", content: await systemPrompt(conversation) } as const;
      const stream = openai.chat.completions.stream({ model, messages: [system, ...messages], tools }, { signal });
      const completion = await stream.on("content", onText).finalChatCompletion();
      const results = await openaiChatToolResults(conversation, completion, { signal, onOutcome });
      for (const { message } of completion.choices.slice(0, 1)) {
        // The stream adds fields of its own to the message, which some compatible endpoints refuse.
        messages.push(
          { role: "assistant", content: message.content ?? "", tool_calls: message.tool_calls },
          ...results,
        );
      }
      return results.length > 0;
    },
  };
}
