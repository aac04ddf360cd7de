import { once } from "node:events";
import { connect, defineTool } from "toolferry/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import { until } from "../support/pair.js";
import { RawClient } from "../support/raw-client.js";
import { CLOSE_ROWS } from "./page.js";

/** The SDK, listening to `c1` on a server that says only what the test tells it to. */
async function start() {
  const sockets = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(sockets, "listening");
  const url = `ws://127.0.0.1:${(sockets.address() as any).port}`;
  const connecting = connect({ url, codec: "json", token: () => "token", reconnect: { minDelayMs: 10_000 } });
  const server = new RawClient((await once(sockets, "connection"))[0]);
  await server.next("Hello");
  server.send({ type: "Welcome" });
  const client = await connecting;
  onTestFinished(async () => {
    await client.close();
    await new Promise((resolve) => sockets.close(resolve));
  });
  const run = vi.fn(() => "done");
  const input = { type: "object", properties: { n: { type: "number" } } };
  const listening = client.listen("c1", { tools: [defineTool({ name: "work", input, run })] });
  await server.next("Listen");
  server.send({ type: "Listening", conversationId: "c1" });
  const forward = (ticket: string, fields?: object) => {
    server.send({ type: "ToolCallForward", conversationId: "c1", callId: "x", ticket, name: "work", ...fields });
    return server.next("ReplyToTool");
  };
  return { server, client, listener: await listening, run, forward };
}

test("the minimal frames are enough, and unknown frames and fields are ignored", async () => {
  const { server, forward } = await start();
  server.send({ type: "FromTheFuture" }, { type: "Hello" });
  const reply = await forward("t.1", { turnId: null, mood: "good" });
  expect(reply).toEqual({ type: "ReplyToTool", conversationId: "c1", callId: "x", ticket: "t.1", output: "done" });
});

test.each([
  [{ name: 7 }, "invalid_arguments"],
  [{ args: { n: "1" } }, "invalid_arguments"],
  [{ args: { data: { $bytes: "?" } } }, "invalid_arguments"],
  [{ name: "constructor" }, "unknown_tool"],
  [{ conversationId: "c2" }, "unknown_tool"],
])("a forward with %j does not run, and fails alone", async (fields, code) => {
  const { run, forward } = await start();
  expect(await forward("t.1", fields)).toMatchObject({ ticket: "t.1", isError: true, error: { code } });
  expect(run).not.toHaveBeenCalled();
  expect((await forward("t.2")).output).toBe("done");
});

test("a ticket starts once, in whatever order the numbers come", async () => {
  const { run, forward } = await start();
  for (const ticket of ["t.3", "t.1", "u.1"]) expect((await forward(ticket)).output).toBe("done");
  for (const ticket of ["t.3", "t.1"]) expect((await forward(ticket)).error.code).toBe("unavailable");
  expect(run).toHaveBeenCalledTimes(3);
});

test("a message whose data cannot be read is reported, not delivered", async () => {
  const { server, client, listener } = await start();
  const [onMessage, onError] = [vi.fn(), vi.fn()];
  listener.on("message", onMessage);
  client.on("error", onError);
  for (const data of [{ file: { $bytes: "?" } }, "good"]) server.send({ type: "Message", conversationId: "c1", data });
  await until(() => expect(onMessage).toHaveBeenCalledWith("good"));
  expect([onMessage.mock.calls, onError.mock.calls]).toMatchObject([[["good"]], [[{ code: "invalid_frame" }]]]);
});

test("a message that cannot be decoded closes the socket with 4400", async () => {
  const { server, client } = await start();
  server.socket.send("{");
  expect([(await server.closed).code, client.state]).toEqual([4400, "closed"]);
});

test.each(CLOSE_ROWS)("close code $code is $kind, as the page says", async ({ code, name, kind }) => {
  const { server, client } = await start();
  const changed = new Promise((resolve) => client.once("state", resolve));
  server.socket.close(code, "Because");
  const state = { fatal: "closed", retryable: "reconnecting" }[kind];
  expect(await changed).toMatchObject({ state, error: { code: name, message: "Because." } });
});
