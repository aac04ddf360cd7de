import { createAnthropic } from "@ai-sdk/anthropic";
import * as ai from "ai";
import { aiSdkTools } from "toolferry/ai-sdk";
import { aiSdkCases } from "./ai-sdk-cases.js";

aiSdkCases(ai, createAnthropic, aiSdkTools);
