import { mcpHandler } from "toolferry/mcp";
import { createToolServer, defineTool } from "toolferry/server";
import { expect, onTestFinished, test, vi } from "vitest";
import { until } from "../support/pair.js";

const rpc = (method: string, params: object, id?: number | string) => ({ jsonrpc: "2.0", id, method, params });
const INITIALIZE = rpc(
  "initialize",
  { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "t", version: "1" } },
  0,
);
const wait = (id: number | string) => rpc("tools/call", { name: "wait" }, id);
const cancel = (requestId: number | string) => rpc("notifications/cancelled", { requestId });
const PING = rpc("ping", {}, 99);

function start(options?: object, serverOptions?: object) {
  const server = createToolServer(serverOptions);
  const signals: AbortSignal[] = [];
  const run = (_: unknown, { signal }: any) => new Promise(() => signals.push(signal));
  server.registerTool(defineTool({ name: "wait", effect: "read", run }));
  const handler = mcpHandler(server, options);
  onTestFinished(() => handler.close().then(() => server.close()));
  const send = (
    message: unknown,
    { session, method = "POST", to = "c1", url = "http://localhost/mcp", more }: any = {},
  ) => {
    const headers = {
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      ...(session && { "mcp-session-id": session }),
      ...more,
    };
    const body = typeof message === "string" || Buffer.isBuffer(message) ? message : JSON.stringify(message);
    return handler.fetch(new Request(url, { method, headers, body }), to);
  };
  const initialize = async () => {
    const response = await send(INITIALIZE);
    await response.text();
    return response.headers.get("mcp-session-id");
  };
  const running = (count: number) => until(() => expect(signals).toHaveLength(count));
  return { server, handler, send, initialize, signals, running };
}

test("a session belongs to one conversation", async () => {
  const { send, initialize, signals, running } = start();
  const session = await initialize();
  await send(wait(1), { session });
  await running(1);
  expect((await send(cancel(1), { session, to: "c2" })).status).toBe(404);
  expect((await send(PING, { session: "made-up" })).status).toBe(404);
  expect(signals[0].aborted).toBe(false);
});

test("a session expires, and its stream ends", async () => {
  vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const { send, initialize } = start({ sessionTtlMs: 1000 });
  const session = await initialize();
  const stream = await send(undefined, { session, method: "GET" });
  vi.advanceTimersByTime(999);
  expect((await send(PING, { session })).status).toBe(200);
  vi.advanceTimersByTime(1);
  expect(await stream.text()).toBe(": open\n\n");
  expect((await send(PING, { session })).status).toBe(404);
});

test("deleting a session cancels its calls", async () => {
  const { send, initialize, signals, running } = start();
  const session = await initialize();
  await send(wait(1), { session });
  await running(1);
  expect((await send(undefined, { session, method: "DELETE" })).status).toBe(204);
  expect(signals[0].aborted).toBe(true);
  expect((await send(PING, { session })).status).toBe(404);
});

test("at the limit a call is refused, and a cancellation gets no answer and frees its place", async () => {
  const { send, initialize, signals, running } = start({ maxOpenRequestsPerConversation: 2, maxOpenRequests: 3 });
  const session = await initialize();
  const first = await send(wait(0), { session });
  await send(wait("0"), { session });
  const refused = await send(wait(2), { session });
  expect([refused.status, await refused.text()]).toEqual([429, expect.stringContaining("PerConversation = 2")]);
  await send(wait(1), { to: "c2" });
  expect(await (await send(wait(1), { to: "c3" })).text()).toContain("maxOpenRequests = 3");
  await running(3);
  await send(cancel(0), { session });
  expect(await first.text()).toBe(": open\n\n");
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false, false]);
  expect((await send(PING, { session })).status).toBe(200);
});

test("a reader who is behind loses progress, never the result", async () => {
  const { server, send } = start();
  const run = (_: unknown, { progress }: any) => {
    for (let i = 0; i < 200; i++) progress("x".repeat(100_000));
    return "the end";
  };
  server.registerTool(defineTool({ name: "flood", run }));
  const body = await (await send(rpc("tools/call", { name: "flood", _meta: { progressToken: 0 } }, 1))).text();
  expect(body).toContain("notifications/progress");
  expect(body.length).toBeLessThan(2_000_000);
  expect(body).toContain("the end");
});

test.each([
  ["{", {}, 400, "not JSON"],
  [Buffer.from(JSON.stringify(rpc("tools/call", { name: "é" }, 1)), "latin1"), {}, 400, "not UTF-8"],
  ["null", {}, 400, "JSON-RPC"],
  [[PING], {}, 400, "not a batch"],
  [`"${"x".repeat(2000)}"`, {}, 413, "maxBodyBytes = 1000"],
  [PING, { method: "PUT" }, 405, "GET, POST, DELETE"],
  [undefined, { method: "GET" }, 400, "Mcp-Session-Id"],
  [PING, { to: "" }, 400, "conversation id"],
])("bad request %# is refused with its cause, and holds no place", async (message, how, status, cause) => {
  const { send } = start({ maxBodyBytes: 1000, maxOpenRequests: 1 });
  const response = await send(message, how);
  expect([response.status, (await response.json()).error.message]).toEqual([status, expect.stringContaining(cause)]);
  expect((await send(PING)).status).toBe(200);
});

test.each([
  ["https://app.example.com", "http://localhost/mcp", 200],
  ["http://localhost", "http://localhost/mcp", 200],
  ["http://[::1]:8787", "http://[::1]:8787/mcp", 200],
  ["http://localhost:3000", "http://localhost/mcp", 403],
  ["https://app.example.com.other.example", "http://localhost/mcp", 403],
  ["http://rebound.example", "http://rebound.example/mcp", 403],
  ["null", "http://localhost/mcp", 403],
])("a page at %s that asks %s gets %i", async (origin, url, status) => {
  const { send } = start({}, { allowedOrigins: ["https://app.example.com"] });
  expect((await send(PING, { url, more: { origin } })).status).toBe(status);
});

test("a foreign origin or an unknown revision can neither follow nor end a session", async () => {
  const { send, initialize } = start();
  const session = await initialize();
  for (const method of ["GET", "DELETE"]) {
    expect((await send(undefined, { session, method, more: { origin: "https://app.example.com" } })).status).toBe(403);
    expect((await send(undefined, { session, method, more: { "mcp-protocol-version": "1.0" } })).status).toBe(400);
  }
  expect((await send(PING, { session })).status).toBe(200);
});

test("arguments under another API's name, and a cursor, are invalid params", async () => {
  const { send, signals } = start();
  for (const field of ["args", "input", "parameters"]) {
    const answer = await (await send(rpc("tools/call", { name: "wait", [field]: { a: 1 } }, 1))).text();
    expect(answer).toMatch(new RegExp(`-32602.*arguments.*${field}`));
  }
  expect(await (await send(rpc("tools/list", { cursor: "2" }, 1))).text()).toContain("-32602");
  expect(signals).toEqual([]);
});

test("a listed schema asks for no headers", async () => {
  const { server, send } = start();
  const input = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
  server.registerTool(defineTool({ name: "query", input, run: () => "" }));
  expect(await (await send(rpc("tools/list", {}, 1))).text()).toContain('"region":{"type":"string"}');
});

test.each([
  [{}, true],
  [{ maxStructuredBytes: 2_000_011 }, true],
  [{ maxStructuredBytes: 2_000_010 }, false],
  [{ structuredOutput: false }, false],
])("with %j, whether 2 MB go out as structuredContent is %s", async (options, isSent) => {
  const { server, send } = start(options);
  server.registerTool(defineTool({ name: "big", run: () => ({ text: "é".repeat(1_000_000) }) }));
  const answer = await (await send(rpc("tools/call", { name: "big" }, 1))).text();
  expect([answer.includes("structuredContent"), answer.length > 100_000]).toEqual([isSent, isSent]);
  expect(answer.includes('"toolferry/omittedBytes":2000011')).toBe(!isSent && "maxStructuredBytes" in options);
});

test("a sub-agent's handle serves only its tools", async () => {
  const { server, send } = start();
  const response = await send(wait(1), { to: server.conversation("c1").child({ tools: [] }) });
  expect(await response.text()).toContain('"ran":"no"');
});

test("bad options are refused", () => {
  expect(() => start({ maxBodyByte: 1 })).toThrow('Did you mean "maxBodyBytes"?');
  expect(() => start({ maxOpenRequests: 0 })).toThrow("maxOpenRequests must be a number of at least 1");
});
