import { expect, test } from "vitest";
import { startProvider } from "../adapters/mock-provider.js";
import { SLOW } from "../hosts/packed.js";
import { projectFor, TUTORIAL } from "./follow.js";

const path = "greeting.txt";
const SCRIPT = [
  { calls: [{ id: "call_1", name: "read", args: { path } }] },
  { calls: [{ id: "call_2", name: "edit", args: { path, old_string: "Helo", new_string: "Hello" } }] },
  { text: "The typo is fixed." },
];

test.for([
  ["anthropic.ts", "ANTHROPIC_API_KEY", "@anthropic-ai/sdk"],
  ["openai.ts", "OPENAI_API_KEY", "openai"],
  ["openai-chat.ts", "OPENAI_API_KEY", "openai"],
  ["gemini.ts", "GEMINI_API_KEY", "@google/genai"],
  ["ai-sdk.ts", "ANTHROPIC_API_KEY", "ai", "@ai-sdk/anthropic"],
])("the agent in %s fixes the typo through the tutorial's client", SLOW, async ([file, key, ...sdk]) => {
  const { install, type, run, read } = await projectFor(TUTORIAL, "guides/model-providers.md");
  await install(sdk);
  const { url, requests } = await startProvider(SCRIPT);
  const agent = type(`npx tsx ${file}`, {
    MODEL: "scripted",
    [key]: "test",
    ANTHROPIC_BASE_URL: url,
    OPENAI_BASE_URL: url,
    GOOGLE_GEMINI_BASE_URL: url,
    GOOGLE_GENAI_USE_VERTEXAI: "false",
  });
  await (await run(TUTORIAL, "client.ts")).choose("Allow once");

  await agent.succeeds();
  expect(agent.screen()).toContain("The typo is fixed.");
  expect(read("project/greeting.txt")).toBe("Hello, world\n");
  expect(JSON.stringify(requests[1])).toContain("Helo, world");
  expect(JSON.stringify(requests[2])).toContain("Edited greeting.txt");
});
