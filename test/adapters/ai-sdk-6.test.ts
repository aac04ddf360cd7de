import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import * as ai from "ai";
import { aiSdkTools, imagesAfterResults } from "toolferry/ai-sdk";
import { aiSdkCases } from "./ai-sdk-cases.js";
import { aiSdkChatCases } from "./ai-sdk-chat-cases.js";

aiSdkCases(ai, createAnthropic, aiSdkTools);
aiSdkChatCases(ai, createOpenAI, { aiSdkTools, imagesAfterResults });
