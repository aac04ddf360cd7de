import { content, defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { aborted, answering, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { answerOf, curl, curlPath, EVENTS, eventsIn, startApi } from "./start-api.js";

const echo = defineTool({ name: "echo", effect: "read", run: (args) => args });

test.skipIf(!curlPath)("curl lists tools and calls one, with its default content type", async () => {
  const { routes, agent } = await startApi([echo], { basePath: "/tools" });
  const auth = ["-H", `Authorization: Bearer ${agent}`];
  expect(JSON.parse((await curl(`${routes}/tools`, ...auth)).body)).toMatchObject([{ name: "echo", effect: "read" }]);
  const { status, body } = await curl(
    `${routes}/calls`,
    ...auth,
    "-d",
    '{"id":"a","name":"echo","args":{"q":"1+1&%41é"}}',
  );
  expect([status, JSON.parse(body)]).toMatchObject([200, { ok: true, callId: "a", output: { q: "1+1&%41é" } }]);
});

test.each([
  [{ id: "a", name: "nope" }, "unknown_tool"],
  [{ id: "a", name: 7 }, "unknown_tool"],
  [{ id: "a" }, "unknown_tool"],
  [{ name: "echo" }, "invalid_call"],
  [{ id: "a", name: "echo", args: '{"cut' }, "invalid_arguments"],
  [{ id: "a", name: "echo", args: { data: { $bytes: "!" } } }, "invalid_arguments"],
  [{ id: "a", name: "echo", listener: "phone" }, "no_listener"],
  [{ id: "a", name: "slow", timeoutMs: 1 }, "timeout"],
])("%j is a failed outcome, with status 200", async (call, code) => {
  const { post } = await startApi([echo, heldTool("slow").tool]);
  expect(await answerOf(post(call))).toMatchObject({ status: 200, body: { ok: false, error: { code } } });
});

test("null stands for an option that is not set, and a byte-order mark is ignored", async () => {
  const { send } = await startApi([echo]);
  const call = { id: "a", name: "echo", args: null, turnId: null, timeoutMs: null, listener: null };
  expect((await answerOf(send(`\uFEFF${JSON.stringify(call)}`))).body).toMatchObject({ ok: true, output: {} });
});

test("bytes travel as $bytes both ways, and data that looks like them is escaped", async () => {
  const run = (args) =>
    content({ type: "image", mimeType: "image/png", data: args.data }).withOutput([[...args.data], args.like]);
  const { post } = await startApi([defineTool({ name: "show", run })]);
  const args = { data: { $bytes: "AP8H" }, like: { $$bytes: "text" } };
  expect((await answerOf(post({ id: "a", name: "show", args }))).body).toMatchObject({
    content: [{ type: "image", data: { $bytes: "AP8H" } }],
    output: [[0, 255, 7], { $$bytes: "text" }],
  });
});

test("a batch answers in call order, whichever finishes first", async () => {
  const slow = heldTool("slow", { effect: "read" });
  const { post } = await startApi([slow.tool, echo]);
  const answer = answerOf(post({ calls: [{ id: "a", name: "slow" }, { id: "a", name: "slow" }, { name: "nope" }] }));
  (await slow.started(2)).finish("second");
  slow.runs[0].finish("first");
  expect((await answer).body).toMatchObject([
    { text: "first" },
    { text: "second" },
    { error: { code: "unknown_tool" } },
  ]);
  expect((await answerOf(post({ calls: [] }))).body).toEqual([]);
});

test("an output that a hook made, and JSON cannot hold, is left out of an outcome that still arrives", async () => {
  const { post, server } = await startApi([echo]);
  server.use({ name: "big", aroundCall: async (_call, next) => ({ ...(await next()), output: 1n }) } as any);
  const { body } = await answerOf(post({ calls: [{ id: "a", name: "echo" }] }));
  expect(body).toMatchObject([{ ok: true, text: "{}" }]);
  expect(body[0]).not.toHaveProperty("output");
});

test("events come as they happen, and say which call they are about", async () => {
  const slow = heldTool("slow", { effect: "read" });
  const { post } = await startApi([slow.tool, answering("quick", "a\n\nb", { effect: "read" })]);
  const response = await post(
    {
      calls: [
        { id: "a", name: "slow" },
        { id: "b", name: "quick" },
      ],
    },
    EVENTS,
  );
  expect(response.headers.get("content-type")).toBe("text/event-stream");
  const chunks: string[] = [];
  const sink = new WritableStream({ write: (chunk) => void chunks.push(chunk) });
  const ended = response.body.pipeThrough(new TextDecoderStream()).pipeTo(sink);
  await until(() => expect(eventsIn(chunks.join(""))).toHaveLength(1));
  (await slow.started()).context.progress(Uint8Array.of(1));
  await until(() => expect(eventsIn(chunks.join(""))).toHaveLength(2));
  slow.runs[0].finish("done");
  await ended;
  expect(eventsIn(chunks.join(""))).toMatchObject([
    ["outcome", { index: 1, callId: "b", text: "a\n\nb" }],
    ["progress", { index: 0, callId: "a", update: { $bytes: "AQ==" } }],
    ["outcome", { index: 0, callId: "a", text: "done" }],
  ]);
});

test("a reader that is far behind misses progress, is told how much, and gets the outcome", async () => {
  const { handler, routes, auth, server } = await startApi();
  const run = (_args, { progress }) => {
    for (let count = 0; count < 10; count++) progress("x".repeat(2 ** 20));
    return "done";
  };
  server.registerTool(defineTool({ name: "loud", run }) as any);
  const finished = new Promise((resolve) => server.on("callFinished", resolve));
  const init = { method: "POST", body: '{"id":"a","name":"loud"}', headers: { ...auth, ...EVENTS.headers } };
  const response = await handler.fetch(new Request(`${routes}/calls`, init));
  await finished;
  const events = eventsIn(await response.text()).map(([event, data]) => data.missed ?? event);
  expect(events).toEqual(["progress", "progress", "progress", "progress", 6, "outcome"]);
});

const call = { id: "a", name: "slow" };
const WAYS = [
  ["a call", call, {}],
  ["a call with events", call, EVENTS],
  ["a batch", { calls: [call] }, {}],
  ["a batch with events", { calls: [call] }, EVENTS],
] as const;

async function hangUpOn(body: object, init: object) {
  const slow = heldTool("slow");
  const api = await startApi([slow.tool]);
  const noticed = new Promise((resolve) => api.http.once("request", (_, response) => response.on("close", resolve)));
  const caller = new AbortController();
  api.post(body, { ...init, signal: caller.signal }).catch(() => {});
  await slow.started();
  caller.abort();
  await noticed;
  return { ...api, runs: slow.runs };
}

test.each(WAYS)("hanging up cancels %s", async (_, body, init) => {
  await aborted((await hangUpOn(body, init)).runs[0]);
});

test.each(WAYS)("with a turnId, %s outlives its caller, who can come back for it", async (_, body, init) => {
  const { post, runs } = await hangUpOn({ ...body, turnId: "t1" }, init);
  runs[0].finish("kept");
  expect([(await answerOf(post({ ...body, turnId: "t1" }))).body].flat()).toMatchObject([{ ok: true, text: "kept" }]);
  expect(runs).toHaveLength(1);
});
