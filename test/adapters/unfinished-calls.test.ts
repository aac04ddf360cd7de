import Anthropic from "@anthropic-ai/sdk";
import { anthropicToolResults } from "toolferry/anthropic";
import { defineTool } from "toolferry/client";
import { geminiToolResults } from "toolferry/gemini";
import { openaiChatToolResults, openaiResponsesToolResults } from "toolferry/openai";
import { expect, test } from "vitest";
import { startPair } from "../support/pair.js";
import { startProvider } from "./mock-provider.js";

const ARGS = { table: "users" };
const JSON_ARGS = JSON.stringify(ARGS);
const HALF = '{"table":"users","where":"id = 4';

/** Answers the response, and gives the ids of the calls that ran. Every other call must be told that it was cut off. */
async function ranOf(answer: any, response: object) {
  const ran: string[] = [];
  const tools = [defineTool({ name: "delete", run: (_args, { callId }) => void ran.push(callId) })];
  const { conversation } = await startPair({ tools });
  const outcomes: any[] = [];
  await answer(conversation, response, { onOutcome: (outcome: unknown) => outcomes.push(outcome) });
  expect(outcomes.length).toBeGreaterThan(0);
  for (const { callId, text } of outcomes)
    if (!ran.includes(callId)) expect(text).toMatch(/invalid_arguments.*cut off/);
  return ran.join("");
}

const use = (id: string, input: object = ARGS) => ({ type: "tool_use", id, name: "delete", input });

test.each([
  ...["tool_use", "end_turn", "pause_turn", null, undefined].map((reason) => [reason, "ab"]),
  ...["max_tokens", "model_context_window_exceeded", "refusal", "server_timeout", "stop_sequence", "a_new_reason"].map(
    (reason) => [reason, "a"],
  ),
  ["schema_enforcement_failed", ""],
])("Anthropic: after %s, the calls that run are %j", async (stop_reason, ran) => {
  expect(await ranOf(anthropicToolResults, { stop_reason, content: [use("a"), use("b")] })).toBe(ran);
});

test("Anthropic: a call is whole if the model went on from it, and not if another model took over", async () => {
  const content = [use("a"), { type: "fallback" }, use("b"), { type: "text", text: "And no" }];
  expect(await ranOf(anthropicToolResults, { stop_reason: "max_tokens", content })).toBe("b");
});

test.each([
  [HALF, "streamEvent", "server_timeout", ""],
  [HALF, "inputJson", null, ""],
  ["", "contentBlock", null, ""],
  [JSON_ARGS, "inputJson", null, "a"],
])("Anthropic: a stream of %j, taken at its last %s with the reason %s, runs %j", async (args, event, reason, ran) => {
  const { url } = await startProvider([{ calls: [{ id: "a", name: "delete", args }], reason }]);
  const messages = [{ role: "user", content: "Go" } as const];
  const stream = new Anthropic({ baseURL: url, apiKey: "test" }).messages.stream({
    model: "m",
    max_tokens: 9,
    messages,
  });
  let snapshot: any;
  stream.on(event as "streamEvent", () => (snapshot = { ...stream.currentMessage }));
  await stream.done();
  expect(snapshot.stop_reason).toBe(reason);
  expect(await ranOf(anthropicToolResults, snapshot)).toBe(ran);
});

test.each([
  ...["stop", "tool_calls", "STOP", "eos", undefined].map((reason) => [reason, "", "ab"]),
  ...["length", "content_filter", "error", "a_new_reason", null, ""].map((reason) => [reason, "", "a"]),
  ["length", " ", "a"],
  ["content_filter", JSON_ARGS, "a"],
  [null, JSON_ARGS, "ab"],
  [null, HALF, "a"],
])("Chat: after %s with the arguments %j, the calls that run are %j", async (finish_reason, args, ran) => {
  const tool_calls = ["a", "b"].map((id) => ({ id, function: { name: "delete", arguments: id === "a" ? "" : args } }));
  const choices = [{ finish_reason, message: { role: "assistant", tool_calls } }];
  expect(await ranOf(openaiChatToolResults, { choices })).toBe(ran);
});

test.each([
  ["completed", "completed", "", "ab"],
  [undefined, undefined, "", "ab"],
  ["incomplete", "completed", JSON_ARGS, "ab"],
  ["incomplete", "completed", "", "a"],
  ...["in_progress", "incomplete", "a_new_status"].map((item) => ["completed", item, JSON_ARGS, "a"]),
  ...["in_progress", "incomplete", "failed", "cancelled"].map((response) => [response, undefined, JSON_ARGS, "a"]),
])("Responses: %s, with a last item that is %s and has %j, runs %j", async (status, itemStatus, args, ran) => {
  const call = { type: "function_call", name: "delete" };
  const output = [
    { ...call, call_id: "a", arguments: "" },
    { ...call, call_id: "b", arguments: args, status: itemStatus },
  ];
  expect(await ranOf(openaiResponsesToolResults, { status, output })).toBe(ran);
});

test.each([
  ["STOP", { args: ARGS }, "ab"],
  [undefined, { willContinue: false }, "ab"],
  [undefined, { willContinue: true }, "a"],
  ["STOP", { partialArgs: [{ jsonPath: "$.table", stringValue: "us" }] }, "a"],
  ...["MAX_TOKENS", "SAFETY", "MALFORMED_FUNCTION_CALL", "CONTINUATION"].map((reason) => [reason, { args: ARGS }, "a"]),
])("Gemini: after %s with a last call of %j, the calls that run are %j", async (finishReason, last: any, ran) => {
  const parts = [{ id: "a" }, { id: "b", ...last }].map((call) => ({ functionCall: { name: "delete", ...call } }));
  expect(await ranOf(geminiToolResults, { candidates: [{ finishReason, content: { parts } }] })).toBe(ran);
});

const CHAT_MESSAGE = { role: "assistant", content: "", tool_calls: [{ id: "a", function: { name: "delete" } }] };

test.each([
  [openaiChatToolResults, { type: "message", role: "assistant", content: [use("a")] }],
  [openaiChatToolResults, { role: "model", parts: [{ functionCall: { name: "delete" } }] }],
  [openaiChatToolResults, { choices: [{ delta: CHAT_MESSAGE }] }],
  [anthropicToolResults, CHAT_MESSAGE],
  [geminiToolResults, CHAT_MESSAGE],
])(
  "a chunk or another provider's message is refused, and does not pass for one without calls (%#)",
  async (answer: any, response) => {
    const { conversation } = await startPair({ tools: [] });
    await expect(answer(conversation, response)).rejects.toThrow(`${answer.name} takes`);
  },
);
