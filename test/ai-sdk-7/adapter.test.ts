import { createRequire } from "node:module";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import * as ai from "ai";
import { aiSdkTools, imagesAfterResults } from "toolferry/ai-sdk";
import { expect, test } from "vitest";
import { aiSdkCases } from "../adapters/ai-sdk-cases.js";
import { aiSdkChatCases } from "../adapters/ai-sdk-chat-cases.js";
import { compileFit } from "../adapters/types/compile-fit.js";

test("the SDK here is version 7, which needs the Node that the manual names", () => {
  const { version, engines } = createRequire(import.meta.url)("ai/package.json");
  expect([version, engines.node]).toEqual([expect.stringMatching(/^7\./), expect.stringMatching(/^>=22/)]);
});

test("the types fit the official SDKs and AI SDK 7 without casts", () => {
  expect(compileFit("test/ai-sdk-7/node_modules/ai")).toEqual({ status: 0, stdout: "" });
});

aiSdkCases(ai, createAnthropic, aiSdkTools);
aiSdkChatCases(ai, createOpenAI, { aiSdkTools, imagesAfterResults });
