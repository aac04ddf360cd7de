import { createRequire } from "node:module";
import { expect, test, vi } from "vitest";
import { aiSdkCases } from "./ai-sdk-cases.js";

// The adapter imports "ai", which here is version 7, as it is for a user who has installed that.
vi.mock("ai", () => import("ai7"));

test("ai7 is version 7, whose cases are defined from the Node that it needs", () => {
  const { version, engines } = createRequire(import.meta.url)("ai7/package.json");
  expect([version, engines.node]).toEqual([expect.stringMatching(/^7\./), expect.stringMatching(/^>=22/)]);
});

if (Number.parseInt(process.versions.node, 10) >= 22) {
  const { createAnthropic } = await import("ai7-anthropic");
  const { aiSdkTools } = await import("toolferry/ai-sdk");
  aiSdkCases(await import("ai7"), createAnthropic, aiSdkTools);
}
