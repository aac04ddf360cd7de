import { anthropicToolResults } from "toolferry/anthropic";
import { content, defineTool, ToolError } from "toolferry/client";
import { openaiChatToolResults, openaiResponsesToolResults, openaiResponsesTools } from "toolferry/openai";
import { expect, test, vi } from "vitest";
import { startPair } from "../support/pair.js";
import { image, shot } from "./samples.js";

const unknown = (name: string) => expect.stringMatching(`unknown_tool.*${name}.*You can call`);

/** Tools that share their names with the calls that are not meant for them. */
async function start() {
  const run = vi.fn(() => "ran");
  const names = ["shell", "apply_patch", "computer", "find"];
  const tools = names.map((name) => defineTool({ name, description: `Our ${name}.`, run }));
  return { run, ...(await startPair({ tools })) };
}

const find = (more: object = {}) => ({ type: "function_call", call_id: "f", name: "find", arguments: "{}", ...more });

test("Responses: every call that the client must answer gets its own type of answer, with its caller", async () => {
  const { conversation, run } = await start();
  const caller = { type: "program", caller_id: "p" };
  const output = [
    { type: "shell_call", call_id: "a", caller, environment: { type: "local" }, action: { commands: ["ls"] } },
    { type: "apply_patch_call", call_id: "b", operation: { type: "delete_file", path: "a.txt" } },
    { type: "custom_tool_call", call_id: "c", name: "find", input: "" },
    { type: "local_shell_call", id: "item", call_id: "d", action: { command: ["ls"] } },
    { type: "computer_call", call_id: "e", pending_safety_checks: [{ id: "check" }] },
    { type: "tool_search_call", call_id: "s", execution: "client" },
    find({ caller }),
  ];
  const failed = { stdout: "", stderr: unknown("openai.shell"), outcome: { type: "exit", exit_code: 127 } };
  const screenshot = { type: "computer_screenshot", image_url: expect.stringContaining("data:image/png") };
  expect(await openaiResponsesToolResults(conversation, { output })).toEqual([
    { type: "shell_call_output", call_id: "a", caller, output: [failed] },
    { type: "apply_patch_call_output", call_id: "b", status: "failed", output: unknown("openai.apply_patch") },
    { type: "custom_tool_call_output", call_id: "c", output: unknown("custom.find") },
    { type: "local_shell_call_output", id: "d", call_id: "d", output: unknown("openai.local_shell") },
    { type: "computer_call_output", call_id: "e", output: screenshot },
    { type: "tool_search_output", call_id: "s", execution: "client", tools: [] },
    { type: "function_call_output", call_id: "f", caller, output: "ran" },
    { type: "message", role: "user", content: unknown("openai.computer") },
    { type: "message", role: "user", content: unknown("openai.tool_search") },
  ]);
  expect(run).toHaveBeenCalledTimes(1);
});

test("Responses: what OpenAI runs or has answered is left alone", async () => {
  const { conversation } = await start();
  const output = [
    { type: "shell_call", call_id: "a", environment: { type: "container_reference", container_id: "c" } },
    { type: "shell_call", call_id: "b", environment: null },
    { type: "shell_call_output", call_id: "b", output: [] },
    { type: "tool_search_call", call_id: null, execution: "server" },
    ...["web_search_call", "mcp_call", "mcp_approval_request", "program"].map((type) => ({ type })),
  ];
  expect(await openaiResponsesToolResults(conversation, { output })).toEqual([]);
});

test("Responses: a call runs only from the namespace that holds the conversation's tools", async () => {
  const { conversation } = await start();
  const tools = [
    { type: "namespace", name: "laptop", tools: await openaiResponsesTools(conversation) },
    { type: "namespace", name: "crm", tools: [{ type: "function", name: "find", description: "Finds a customer." }] },
  ];
  const answers = async (response: object, options?: object) => {
    const output = ["laptop", "crm", "find"].map((namespace) => find({ namespace, call_id: namespace }));
    const results = await openaiResponsesToolResults(conversation, { ...response, output }, options);
    return results.map((result) => result.output);
  };
  expect(await answers({ tools })).toEqual(["ran", unknown("crm.find"), "ran"]);
  expect(await answers({})).toEqual([unknown("laptop.find"), unknown("crm.find"), "ran"]);
  expect(await answers({}, { namespace: "laptop" })).toEqual(["ran", unknown("crm.find"), "ran"]);
});

test("Chat: a custom call runs no function, and the deprecated function_call is answered", async () => {
  const { conversation } = await start();
  const answer = (message: object) => openaiChatToolResults(conversation, { role: "assistant", ...message });
  expect(await answer({ tool_calls: [{ id: "a", type: "custom", custom: { name: "find", input: "x" } }] })).toEqual([
    { role: "tool", tool_call_id: "a", content: unknown("custom.find") },
  ]);
  expect(await answer({ function_call: { name: "find", arguments: "{}" } })).toEqual([
    { role: "function", name: "find", content: "ran" },
  ]);
});

const use = (name: string, more: object) => ({ type: "tool_use", id: name, name, input: {}, ...more });

test("Anthropic: a toolset's member runs no tool of its name, and its result names the toolset", async () => {
  const { conversation } = await start();
  const uses = [use("find", { toolset_name: "browser" }), use("shell", { toolset_name: null })];
  const [message] = await anthropicToolResults(conversation, { content: uses });
  const text = (words: unknown) => ({ type: "tool_result", content: [{ type: "text", text: words }] });
  expect(message.content).toEqual([
    { tool_use_id: "find", toolset_name: "browser", is_error: true, ...text(unknown("browser.find")) },
    { tool_use_id: "shell", ...text("ran") },
  ]);
});

test("Anthropic: code gets only text, in a message of only results", async () => {
  const run = () => {
    throw new ToolError("Missed.", { output: content(image()) });
  };
  const { conversation } = await startPair({ tools: [shot, defineTool({ name: "click", run })] });
  const [direct, code] = [{ type: "direct" }, { type: "code_execution_20260120", tool_id: "s" }];
  const uses = [use("shot", { caller: code }), use("click", { caller: direct }), use("shot", { caller: direct })];
  const [message] = await anthropicToolResults(conversation, { content: uses });
  const note = { text: expect.stringContaining("An image is left out") };
  expect(message.content).toMatchObject([
    { content: [{}, note] },
    { content: [note] },
    { content: [{}, { type: "image" }] },
  ]);
});
