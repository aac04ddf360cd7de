import { defineTool } from "toolferry/client";
import { describe, expect, test, vi } from "vitest";
import { heldTool } from "../support/held-tool.js";
import { API_NAMES, startAgent } from "./agents.js";
import { broken, DISK_FULL, echo, PNG, shot, THREE_CALLS } from "./samples.js";

const text = (words: unknown) => ({ type: "text", text: words });
const url = `data:image/png;base64,${PNG}`;
const inlineData = { mimeType: "image/png", data: PNG };
const pointer = "The page:\n[The images of this result follow the tool results.]";
const label = expect.stringContaining("tool call 1 (shot)");

const EXPECTED = {
  anthropic: [
    {
      role: "user",
      content: [
        {
          ...{ type: "tool_result", tool_use_id: "a" },
          content: [
            text("The page:"),
            { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } },
          ],
        },
        { type: "tool_result", tool_use_id: "b", is_error: true, content: [text(DISK_FULL)] },
        { type: "tool_result", tool_use_id: "c", content: [text("hi")] },
      ],
    },
  ],
  chat: [
    { role: "tool", tool_call_id: "a", content: pointer },
    { role: "tool", tool_call_id: "b", content: DISK_FULL },
    { role: "tool", tool_call_id: "c", content: "hi" },
    { role: "user", content: [text(label), { type: "image_url", image_url: { url } }] },
  ],
  responses: [
    {
      ...{ type: "function_call_output", call_id: "a" },
      output: [
        { type: "input_text", text: "The page:" },
        { type: "input_image", image_url: url, detail: "auto" },
      ],
    },
    { type: "function_call_output", call_id: "b", output: DISK_FULL },
    { type: "function_call_output", call_id: "c", output: "hi" },
  ],
  gemini: [
    {
      role: "user",
      parts: [
        { functionResponse: { id: "a", name: "shot", response: { output: "The page:" }, parts: [{ inlineData }] } },
        { functionResponse: { id: "b", name: "broken", response: { error: DISK_FULL } } },
        { functionResponse: { id: "c", name: "echo", response: { output: "hi" } } },
      ],
    },
  ],
};

function counter() {
  const run = vi.fn((_args, { turnId }) => `turn ${turnId}`);
  return { run, tools: [defineTool({ name: "count", run })], calls: [{ id: "call_0", name: "count" }] };
}

describe.each(API_NAMES)("%s", (name) => {
  test("a two-step turn carries text, an error and an image, each where the provider wants it", async () => {
    const { turn, requests, warnings } = await startAgent(name, [echo, shot, broken], { calls: THREE_CALLS });
    const { last } = await turn();
    const { messages, input, contents } = requests[1];
    expect((messages ?? input ?? contents).slice(-EXPECTED[name].length)).toEqual(EXPECTED[name]);
    expect(JSON.stringify(requests[0].tools)).toContain("Says it back.");
    expect([last, warnings]).toEqual([[], []]);
  });

  test("the mock refuses a history with an unanswered call", async () => {
    const { ask } = await startAgent(name, [echo], { calls: THREE_CALLS });
    await ask();
    await expect(ask()).rejects.toMatchObject({ status: 400 });
  });

  test("an interrupted turn still has a result for every call", async () => {
    const held = heldTool("slow");
    const calls = ["a", "b"].map((id) => ({ id, name: "slow" }));
    const { turn } = await startAgent(name, [held.tool], { calls });
    const stop = new AbortController();
    const [{ texts }] = await Promise.all([turn({ signal: stop.signal }), held.started().then(() => stop.abort())]);
    expect(texts).toEqual([expect.stringMatching(/cancelled.*may have run/), expect.stringContaining("cancelled")]);
    expect(held.runs).toHaveLength(1);
  });

  test("a repeated id, an unknown tool and bad arguments are each answered, in order", async () => {
    const calls = [{ say: "one" }, { say: "two" }, {}].map((args) => ({ id: "x", name: "echo", args }));
    const { turn } = await startAgent(name, [echo], { calls: [...calls, { id: "y", name: "nope", args: {} }] });
    const failed = ["invalid_arguments", "unknown_tool"].map((code) => expect.stringContaining(code));
    expect((await turn()).texts).toEqual(["one", "two", ...failed]);
  });

  test("answering one response twice runs nothing twice, unless turnId is false", async () => {
    const { run, tools, calls } = counter();
    const id = "msg_01XFDUDYJgAACzvnptvVoYEL";
    const { api, ask, answer } = await startAgent(name, tools, { id, calls });
    const response = await ask();
    for (const _ of [1, 2]) expect(api.texts(await answer(response))).toEqual([`turn ${id}`]);
    expect(run).toHaveBeenCalledTimes(1);
    expect(api.texts(await answer(response, { turnId: false }))).toEqual(["turn undefined"]);
    expect(api.texts(await answer(response, { turnId: "mine" }))).toEqual(["turn mine"]);
  });

  test("a misspelt option, or something that is not a response, is refused by name", async () => {
    const { api, ask, answer, conversation } = await startAgent(name, [echo], { text: "Hi" });
    await expect(answer(await ask(), { timeout: 5 })).rejects.toThrow(/ToolResults has no option "timeout"/);
    await expect(api.tools(conversation, { onWarn() {} })).rejects.toThrow('Did you mean "onWarning"?');
    for (const wrong of [undefined, {}, []]) await expect(answer(wrong)).rejects.toThrow(/ToolResults takes/);
  });
});

test.each(["chatcmpl-412", "chatcmpl-mock-response-identifier", "0".repeat(32)])("%s is no turnId", async (id) => {
  const { run, tools, calls } = counter();
  const { ask, answer } = await startAgent("chat", tools, { id, calls });
  const response = await ask();
  for (const _ of [1, 2]) await answer(response);
  expect(run).toHaveBeenCalledTimes(2);
});

test.each(["chat", "gemini"])("%s: calls without ids are answered, also from the bare message", async (name) => {
  const calls = ["one", "two"].map((say) => ({ name: "echo", args: { say } }));
  const { api, turn, answer, requests } = await startAgent(name, [echo], { calls });
  expect((await turn()).texts).toEqual(["one", "two"]);
  expect(api.texts(await answer((requests[1].messages ?? requests[1].contents)[1]))).toEqual(["one", "two"]);
});

test.each([
  ["anthropic", { text: "half of a fi" }],
  ["chat", ""],
  ["responses", ""],
])("%s: a call that was cut off does not run", async (name, args) => {
  const { run, tools, calls } = counter();
  const { turn } = await startAgent(name, tools, { cutOff: true, calls: [...calls, { id: "z", name: "count", args }] });
  expect((await turn()).texts[1]).toMatch(/invalid_arguments.*cut off/);
  expect(run).toHaveBeenCalledTimes(1);
});

test("before Gemini 3, images follow the function responses", async () => {
  const { turn } = await startAgent("gemini", [shot], { calls: [{ name: "shot" }] }, { model: "gemini-2.5-flash" });
  expect((await turn()).results).toEqual([
    { role: "user", parts: [{ functionResponse: { name: "shot", response: { output: pointer } } }] },
    { role: "user", parts: [{ text: label }, { inlineData }] },
  ]);
});
