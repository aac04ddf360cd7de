import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { AlwaysOffSampler } from "@opentelemetry/sdk-trace-base";
import { defineTool } from "toolferry/server";
import { expect, test } from "vitest";
import { scripted, takes, throws } from "../guards/start-guards.js";
import { CODECS, startPair } from "../support/pair.js";
import { startSdk } from "./start-sdk.js";

const parent = scripted("parent", (_, { traceparent }) => traceparent ?? "none").tool;
const traceparentOf = (span: any) => `00-${span.spanContext().traceId}-${span.spanContext().spanId}-01`;

test("a call is one execute_tool span under its canonical name, without its content", async () => {
  const { spans } = startSdk();
  const tools = [scripted("read", undefined, { description: "Reads." }).tool];
  const { call } = await startPair({ tools, server: { aliases: { Read: "read" } } });
  await call("Read", { path: "a.txt" });
  expect(spans()).toMatchObject([
    { name: "execute_tool read", kind: SpanKind.INTERNAL, status: { code: SpanStatusCode.UNSET } },
  ]);
  expect(spans()[0].attributes).toEqual({
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "read",
    "gen_ai.tool.type": "function",
    "gen_ai.tool.description": "Reads.",
    "gen_ai.tool.call.id": "call_1",
    "gen_ai.conversation.id": "c1",
    "toolferry.call.waiting_ms": expect.any(Number),
    "toolferry.call.running_ms": expect.any(Number),
  });
});

test("a failure is an error by its code, and its retries share the span", async () => {
  const { spans } = startSdk();
  const tools = [scripted("flaky", throws({ retryAfterMs: 0 })).tool];
  await (await startPair({ tools, server: { guards: "recommended" } })).call("flaky");
  expect(spans()).toMatchObject([
    {
      status: { code: SpanStatusCode.ERROR, message: "tool_error" },
      attributes: { "error.type": "tool_error", "toolferry.call.ran": "yes", "toolferry.call.attempts": 3 },
    },
  ]);
});

test("includeContent adds the arguments, and a success's result or a failure's message", async () => {
  const { spans } = startSdk();
  const tools = [scripted("read").tool, scripted("broken", throws()).tool];
  const { call } = await startPair({ tools, server: { telemetry: { includeContent: true } } });
  await call("read", { path: "a.txt" });
  await call("broken", { big: "x".repeat(50_000) });
  const [good, bad] = spans();
  expect(good.attributes).toMatchObject({
    "gen_ai.tool.call.arguments": '{"path":"a.txt"}',
    "gen_ai.tool.call.result": "fine",
  });
  expect(bad.attributes["gen_ai.tool.call.arguments"]).toHaveLength(30_000);
  expect([bad.attributes["gen_ai.tool.call.result"], bad.status.message]).toEqual([undefined, "It broke."]);
});

test.each(CODECS)("over %s, each handler of a batch gets its own span, below the caller's", async (codec) => {
  const { spans } = startSdk();
  const { conversation } = await startPair({ tools: [parent], codec });
  const calls = ["a", "b", "c"].map((id) => ({ id, name: "parent" }));
  const [turn, outcomes] = await trace
    .getTracer("agent")
    .startActiveSpan(
      "turn",
      async (span) => [span, await conversation.dispatchBatch(calls, { concurrency: 1 })] as const,
    );
  expect(outcomes.map(({ output }) => output)).toEqual(spans().map(traceparentOf));
  expect(spans().map((span) => span.parentSpanContext)).toEqual(Array(3).fill(turn.spanContext()));
});

test("a server tool is an extension, and the parent of the calls that it makes", async () => {
  const { spans } = startSdk();
  const outer = defineTool({
    name: "outer",
    run: async (_, { conversation, traceparent }) => [
      traceparent,
      (await conversation.dispatch({ id: "1", name: "parent" })).text,
    ],
  });
  const { output } = await (await startPair({ tools: [parent], server: { tools: [outer] } })).call("outer");
  const [inner, outerSpan] = spans();
  expect(output).toEqual([outerSpan, inner].map(traceparentOf));
  expect(inner.parentSpanContext).toEqual(outerSpan.spanContext());
  expect(outerSpan.attributes["gen_ai.tool.type"]).toBe("extension");
});

test("the handler gets no context without an SDK, and an unsampled one from an SDK that starts later", async () => {
  const { call } = await startPair({ tools: [parent] });
  expect((await call("parent")).text).toBe("none");
  const { spans, histograms } = startSdk({ sampler: new AlwaysOffSampler() });
  expect((await call("parent")).text).toMatch(/^00-[0-9a-f]{32}-[0-9a-f]{16}-00$/);
  expect(spans()).toEqual([]);
  expect((await histograms())["gen_ai.execute_tool.duration"].dataPoints).toMatchObject([{ value: { count: 1 } }]);
});

test("durations are in seconds, and names that a model made up share one series", async () => {
  const { histograms, spans } = startSdk();
  const { call } = await startPair({ tools: [scripted("read", takes(20)).tool] });
  for (const name of ["read", "made_up", "also_made_up"]) await call(name);
  const measured = await histograms();
  const [all, waiting, running] = ["gen_ai.execute_tool", "toolferry.call.waiting", "toolferry.call.running"].map(
    (name) => measured[`${name}.duration`],
  );
  for (const { descriptor, dataPoints } of [all, waiting, running]) {
    expect(descriptor.unit).toBe("s");
    expect(dataPoints.map(({ attributes, value }: any) => [attributes, value.count])).toEqual([
      [{ "gen_ai.tool.name": "read", "gen_ai.tool.type": "function" }, 1],
      [{ "gen_ai.tool.name": "_OTHER", "gen_ai.tool.type": "function", "error.type": "unknown_tool" }, 2],
    ]);
  }
  const sum = (histogram: any) => histogram.dataPoints[0].value.sum;
  expect(sum(running) * 1000).toBeCloseTo(spans()[0].attributes["toolferry.call.running_ms"] as number);
  expect(sum(running)).toBeGreaterThan(0.015);
  expect(sum(waiting) + sum(running)).toBeCloseTo(sum(all), 5);
  expect(all.dataPoints[0].value.buckets.boundaries).toEqual(Array.from({ length: 14 }, (_, n) => 0.01 * 2 ** n));
});

test.each(["onStart", "onEnd"])("a span processor whose %s throws costs no call its result", async (method) => {
  startSdk({ spanProcessors: [{ onStart() {}, onEnd() {}, [method]: throws() }] });
  const { call } = await startPair({ tools: [scripted("read").tool] });
  expect(await call("read")).toMatchObject({ ok: true, text: "fine" });
});
