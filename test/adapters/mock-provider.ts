import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { RULES } from "./provider-rules.js";

/** What the scripted model says in one response. `cutOff` means that it ran out of tokens, and `reason` is Anthropic's stop reason. */
interface Said {
  text?: string;
  calls?: { id?: string; name: string; args?: unknown }[];
  id?: string;
  cutOff?: boolean;
  reason?: string | null;
}

const json = (args: unknown) => (typeof args === "string" ? args : JSON.stringify(args ?? {}));
const unique = () => randomBytes(12).toString("base64url").replace(/[-_]/g, "7");

const RESPONSES = {
  anthropic: ({ text, calls = [], id = `msg_01${unique()}`, cutOff, reason }: Said, model: string) => ({
    ...{ id, model, type: "message", role: "assistant", usage: { input_tokens: 1, output_tokens: 1 } },
    stop_reason: reason ?? (cutOff ? "max_tokens" : calls.length ? "tool_use" : "end_turn"),
    content: [
      ...(text ? [{ type: "text", text }] : []),
      ...calls.map(({ id, name, args = {} }) => ({ type: "tool_use", id, name, input: args })),
    ],
  }),
  chat({ text = null, calls = [], id = `chatcmpl-B${unique()}`, cutOff }: Said, model: string) {
    const made = calls.map(({ id, name, args }) => ({
      id,
      type: "function",
      function: { name, arguments: json(args) },
    }));
    const message = { role: "assistant", content: text, ...(made.length > 0 && { tool_calls: made }) };
    const finish_reason = cutOff ? "length" : made.length ? "tool_calls" : "stop";
    return { id, model, object: "chat.completion", choices: [{ index: 0, message, finish_reason }] };
  },
  responses: ({ text, calls = [], id = `resp_0${unique()}`, cutOff }: Said, model: string) => ({
    ...{ id, model, object: "response" },
    output: [
      ...(text ? [{ type: "message", role: "assistant", content: [{ type: "output_text", text }] }] : []),
      ...calls.map(({ id, name, args }, index) => ({
        ...{ type: "function_call", id: `fc_${unique()}`, call_id: id, name, arguments: json(args) },
        status: cutOff && index === calls.length - 1 ? "incomplete" : "completed",
      })),
    ],
  }),
  gemini({ text, calls = [], id = `X${unique()}` }: Said, model: string) {
    const parts = [...(text ? [{ text }] : []), ...calls.map((functionCall) => ({ functionCall }))];
    return { responseId: id, modelVersion: model, candidates: [{ content: { role: "model", parts } }] };
  },
};

const STREAMS = {
  anthropic: ({ content, stop_reason, ...message }: any) =>
    [
      { type: "message_start", message: { ...message, content: [], stop_reason: null } },
      ...content.flatMap((block: any, index: number) => {
        const [empty, delta] = block.text
          ? [{ text: "" }, { type: "text_delta", text: block.text }]
          : [{ input: {} }, { type: "input_json_delta", partial_json: json(block.input) }];
        return [
          { type: "content_block_start", index, content_block: { ...block, ...empty } },
          { type: "content_block_delta", index, delta },
          { type: "content_block_stop", index },
        ];
      }),
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 1 } },
      { type: "message_stop" },
    ].map((event) => `event: ${event.type}\ndata: ${json(event)}\n\n`),
  chat({ choices: [{ message, finish_reason }], ...completion }: any) {
    const delta = {
      ...message,
      tool_calls: message.tool_calls?.map((call: any, index: number) => ({ ...call, index })),
    };
    const chunk = { ...completion, object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason }] };
    return [`data: ${json(chunk)}\n\n`, "data: [DONE]\n\n"];
  },
};

const PATHS = {
  anthropic: "/messages",
  chat: "/chat/completions",
  responses: "/responses",
  gemini: ":generateContent",
};

/** All four APIs on a loopback port. A request that keeps its provider's rules gets the script's next response. */
export async function startProvider(script: Said[]) {
  const requests: any[] = [];
  /** Each response's output, which a request to the Responses API may name in place of repeating it. */
  const outputs = new Map<string, unknown[]>();
  const server = createServer(async (request, response) => {
    const raw = await readText(request);
    const body = JSON.parse(raw);
    const [api = ""] = Object.entries(PATHS).find(([, path]) => request.url.includes(path)) ?? [];
    const model = body.model ?? /models\/(.*):/.exec(request.url)?.[1];
    try {
      if (/(?<!\\)\\ud[89a-f]/.test(raw)) throw new Error("the request body is not valid JSON: lone surrogate");
      const previous = body.previous_response_id;
      RULES[api](previous ? { ...body, input: [...outputs.get(previous), ...body.input] } : body, model);
      const said = script[requests.push(body) - 1];
      if (!said) throw new Error("the script has ended");
      const answer = RESPONSES[api](said, model);
      outputs.set(answer.id, answer.output);
      response.setHeader("content-type", body.stream ? "text/event-stream" : "application/json");
      response.end(body.stream ? STREAMS[api](answer).join("") : json(answer));
    } catch (error) {
      response.writeHead(400, { "content-type": "application/json" });
      response.end(
        json({ type: "error", error: { type: "invalid_request_error", code: 400, message: error.message } }),
      );
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}
