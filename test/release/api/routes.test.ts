// `toolferry serve` answers on the release's routes, for a released client.
import { afterAll, beforeAll, expect, test } from "vitest";
import { launchServe } from "../../support/serve.js";
import { released } from "../released.js";

const METRICS = {
  toolferry_connections: "gauge",
  toolferry_listeners: "gauge",
  toolferry_pending_calls: "gauge",
  toolferry_early_replies: "gauge",
  toolferry_store_up: "gauge",
  toolferry_draining: "gauge",
  toolferry_calls_total: "counter",
  toolferry_call_waiting_seconds: "histogram",
  toolferry_call_running_seconds: "histogram",
  process_resident_memory_bytes: "gauge",
};

let serve: Awaited<ReturnType<typeof launchServe>>;
let client;

beforeAll(async () => {
  serve = await launchServe();
  client = await released.client.connect({ url: serve.wsUrl, token: serve.clientToken });
  const run = (args, { progress }) => {
    progress("half");
    return args;
  };
  const echo = released.client.defineTool({ name: "echo", input: { type: "object" }, run });
  await client.listen("demo", { name: "desk", tools: [echo] });
});
afterAll(async () => {
  await client?.close();
  await serve?.close();
});

const request = (route: string, body?: object, headers?: object) =>
  fetch(`${serve.url}/v1/conversations/demo/${route}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${serve.agentToken}`, "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });

const CALL = { id: "call_1", name: "echo", args: { bytes: { $bytes: "AAE=" } } };
const OUTCOME = { ok: true, callId: "call_1", name: "echo", output: CALL.args };

test("GET tools", async () => {
  const echo = { name: "echo", effect: "write", inputSchema: { type: "object" } };
  expect(await (await request("tools")).json()).toContainEqual(expect.objectContaining(echo));
});

test("POST calls: one, a batch, and as events", async () => {
  const options = { turnId: "t1", timeoutMs: 60_000, listener: "desk" };
  expect(await (await request("calls", { ...CALL, ...options })).json()).toMatchObject(OUTCOME);
  expect(await (await request("calls", { calls: [CALL] })).json()).toMatchObject([OUTCOME]);
  const stream = await (await request("calls", CALL, { accept: "text/event-stream" })).text();
  const events = [...stream.matchAll(/^event: (.*)\ndata: (.*)/gm)].map(([, name, data]) => [name, JSON.parse(data)]);
  expect(events).toMatchObject([
    ["progress", { index: 0, callId: "call_1", update: "half" }],
    ["outcome", { index: 0, ...OUTCOME }],
  ]);
});

test("POST mcp", async () => {
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } };
  const initialize = { jsonrpc: "2.0", id: 1, method: "initialize", params };
  const response = await request("mcp", initialize, { accept: "application/json, text/event-stream" });
  expect(await response.text()).toContain('"protocolVersion":"2025-06-18"');
});

test.each([
  [400, "invalid_request", () => request("calls", { calls: 1 })],
  [401, "unauthorized", () => request("tools", undefined, { authorization: "" })],
  [403, "forbidden", () => request("../other/tools")],
  [404, "not_found", () => request("absent")],
  [405, "method_not_allowed", () => request("tools", {})],
])("a refusal with %i has the code %s", async (status, code, send) => {
  const response = await send();
  expect([response.status, await response.json()]).toMatchObject([status, { error: { code } }]);
});

test("GET /healthz, /metrics and the console", async () => {
  expect(await (await fetch(`${serve.url}/healthz`)).json()).toMatchObject({ status: "ok" });
  const metrics = await (await fetch(`${serve.url}/metrics`)).text();
  const types = [...metrics.matchAll(/^# TYPE (\w+) (\w+)/gm)].map(([, name, type]) => [name, type]);
  expect(Object.fromEntries(types)).toMatchObject(METRICS);
  const page = await fetch(`${serve.url}/`);
  expect([page.status, await page.text()]).toEqual([200, expect.stringMatching(/^<!doctype html>/i)]);
});
