import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";
import { anthropicToolResults, anthropicTools } from "toolferry/anthropic";
import { geminiToolResults, geminiTools } from "toolferry/gemini";
import {
  openaiChatToolResults,
  openaiChatTools,
  openaiResponsesToolResults,
  openaiResponsesTools,
} from "toolferry/openai";
import { startPair } from "../support/pair.js";
import { startProvider } from "./mock-provider.js";

const openai = (url: string) => new OpenAI({ baseURL: `${url}/v1`, apiKey: "test" });

/** Each API through its official SDK. `said` is a response as it goes into the history; `texts` reads the results. */
const APIS = {
  anthropic: {
    tools: anthropicTools,
    results: anthropicToolResults,
    declare: (name: string, input_schema: object) => [{ name, input_schema }],
    ask: (url: string, messages: any, tools: any, model = "claude") =>
      new Anthropic({ baseURL: url, apiKey: "test" }).messages.create({ model, max_tokens: 99, messages, tools }),
    said: ({ content }: any) => [{ role: "assistant", content }],
    texts: ([{ content }]: any) => content.flatMap((block: any) => block.content?.[0].text ?? []),
  },
  chat: {
    tools: openaiChatTools,
    results: openaiChatToolResults,
    declare: (name: string, parameters: object) => [{ type: "function", function: { name, parameters } }],
    ask: (url: string, messages: any, tools: any, model = "gpt") =>
      openai(url).chat.completions.create({ model, messages, tools }),
    said: ({ choices }: any) => [choices[0].message],
    texts: (results: any) => results.filter(({ role }: any) => role === "tool").map(({ content }: any) => content),
  },
  responses: {
    tools: openaiResponsesTools,
    results: openaiResponsesToolResults,
    declare: (name: string, parameters: object) => [{ type: "function", name, parameters, strict: false }],
    ask: (url: string, input: any, tools: any, model = "gpt") => openai(url).responses.create({ model, input, tools }),
    said: ({ output }: any) => output,
    texts: (results: any) => results.map(({ output }: any) => output[0].text ?? output),
  },
  gemini: {
    tools: geminiTools,
    results: geminiToolResults,
    declare: (name: string, parametersJsonSchema: object) => [
      { functionDeclarations: [{ name, parametersJsonSchema }] },
    ],
    ask(baseUrl: string, contents: any, tools: any, model = "gemini-3-pro") {
      const { models } = new GoogleGenAI({ apiKey: "test", vertexai: false, httpOptions: { baseUrl } });
      return models.generateContent({ model, contents, config: { tools } });
    },
    said: ({ candidates }: any) => [candidates[0].content],
    texts: ([{ parts }]: any) =>
      parts.map(({ functionResponse: { response } }: any) => response.output ?? response.error),
  },
};

export const API_NAMES = Object.keys(APIS);

/** A client with `tools`, and an agent whose model first says `first` and then "Done.". */
export async function startAgent(name: string, tools: unknown[], first: object = {}, { model, server }: any = {}) {
  const api = APIS[name];
  const { conversation } = await startPair({ tools, server });
  const { url, requests } = await startProvider([first, { text: "Done." }]);
  const history: any[] = [
    name === "gemini" ? { role: "user", parts: [{ text: "Go" }] } : { role: "user", content: "Go" },
  ];
  const warnings: any[] = [];
  const offer = () => api.tools(conversation, { onWarning: (warning: unknown) => warnings.push(warning) });
  const ask = async (offered?: unknown) => {
    const response = await api.ask(url, history, offered ?? (await offer()), model);
    history.push(...api.said(response));
    return response;
  };
  const answer = (response: unknown, options?: object) => api.results(conversation, response, options);
  /** Both steps. It rejects if the provider refuses either request. */
  const turn = async (options?: object) => {
    const results = await answer(await ask(), options);
    history.push(...results);
    const last = await answer(await ask());
    return { results, last, texts: api.texts(results) };
  };
  return { api, conversation, requests, warnings, offer, ask, answer, turn };
}
