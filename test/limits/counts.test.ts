import { createToolServer } from "toolferry/server";
import { expect, test } from "vitest";
import { answering, heldTool } from "../support/held-tool.js";
import { startPair, startServer, until } from "../support/pair.js";
import { RawClient, rawTool } from "../support/raw-client.js";

const over = (limit: string, code = "limit_reached") => ({ code, message: expect.stringContaining(`(${limit})`) });

test("maxConnections refuses one more, until one closes", async () => {
  const { server, join } = await startServer({ limits: { maxConnections: 2 } });
  const [first] = [await join(), await join()];
  await expect(join()).rejects.toMatchObject(over("maxConnections = 2"));
  await first.close();
  await until(() => expect(server.stats().connections).toBe(1));
  await join();
});

test("maxConnections also bounds the clients that wait to resume, and the oldest goes", async () => {
  const { server, url } = await startServer({ limits: { maxConnections: 2 }, resumeWindowMs: 600_000 });
  for (const name of ["a", "b", "c"]) {
    const raw = await RawClient.greet(url, { features: ["resume"] });
    await raw.listen("c1", [], { name });
    await raw.close();
    await until(() => expect(server.stats().connections).toBe(0));
  }
  expect(await server.conversation("c1").listeners()).toMatchObject([{ name: "b" }, { name: "c" }]);
});

test("maxListenersPerConnection refuses one more, until one closes", async () => {
  const { client, listener } = await startPair({ server: { limits: { maxListenersPerConnection: 2 } } });
  await client.listen("c2");
  await expect(client.listen("c3")).rejects.toMatchObject(over("maxListenersPerConnection = 2"));
  await listener.close();
  await client.listen("c3");
});

test.each([
  ["maxToolsPerListener", 2, ["a", "b", "c"].map((name) => answering(name, 1))],
  ["maxSchemaBytes", 1000, ["a", "b"].map((name) => answering(name, 1, { description: "é".repeat(250) }))],
])("%s refuses the whole set, and the earlier tools stay", async (name, value, tooMany) => {
  const { client, listener, call } = await startPair({
    tools: tooMany.slice(1),
    server: { limits: { [name]: value } },
  });
  await expect(client.listen("c2", { tools: tooMany })).rejects.toMatchObject(over(`${name} = ${value}`));
  await expect(listener.setTools(tooMany)).rejects.toMatchObject(over(`${name} = ${value}`));
  expect([(await call("a")).error.code, (await call("b")).ok]).toEqual(["unknown_tool", true]);
});

test("pending calls are bounded in each conversation and on the server", async () => {
  const work = heldTool("work");
  const limits = { maxPendingCalls: 3, maxPendingCallsPerConversation: 2 };
  const { server, client, call, conversation } = await startPair({ tools: [work.tool], server: { limits } });
  await client.listen("c2", { tools: [work.tool] });
  const elsewhere = (id: string) => server.conversation("c2").dispatch({ id, name: "work" });
  const open = [call("work"), conversation.child().dispatch({ id: "1", name: "work" })];
  const refusal = { ran: "no", retryable: true };
  expect((await call("work")).error).toMatchObject({ ...over("maxPendingCallsPerConversation = 2"), ...refusal });
  open.push(elsewhere("1"));
  expect((await elsewhere("2")).error).toMatchObject({ ...over("maxPendingCalls = 3"), ...refusal });
  await work.started(3);
  for (const run of work.runs) run.finish();
  await Promise.all(open);
  const next = call("work");
  (await work.started(4)).finish();
  expect((await next).ok).toBe(true);
});

test("maxOpenCalls bounds what a client holds", async () => {
  const work = heldTool("work");
  const { call } = await startPair({ tools: [work.tool], connect: { maxOpenCalls: 1 } });
  void call("work");
  expect((await call("work")).error).toMatchObject({ ...over("maxOpenCalls = 1"), ran: "no" });
  expect(work.runs).toHaveLength(1);
});

test.each([
  ["maxEarlyReplies", 2, "limit_reached"],
  ["maxEarlyReplyBytes", 2500, "limit_reached"],
  ["maxUsedCallIds", 2, "ticket_required"],
])("%s refuses one more early reply, and keeps those it has", async (name, value, code) => {
  const { url, own, conversation } = await startServer({ limits: { [name]: value } });
  const raw = own(await RawClient.greet(url));
  await raw.listen("c1", [rawTool("t")]);
  for (const callId of ["1", "2", "3"]) raw.reply({ conversationId: "c1", callId }, callId.repeat(1000));
  expect(await raw.sync()).toMatchObject([over(`${name} = ${value}`, code)]);
  expect((await conversation.dispatch({ id: "1", name: "t" })).output).toBe("1".repeat(1000));
});

test("earlyReplyTtlMs drops a result that nobody collects, without running its call again", async () => {
  const work = heldTool("work");
  const { server, conversation } = await startPair({ tools: [work.tool], server: { limits: { earlyReplyTtlMs: 1 } } });
  await conversation.forward({ id: "1", name: "work" });
  (await work.started()).finish();
  await until(() => expect(server.stats()).toMatchObject({ pendingCalls: 0, earlyReplies: 0 }));
  const { error } = await conversation.dispatch({ id: "1", name: "work" });
  expect(error).toMatchObject({ ...over("earlyReplyTtlMs = 1", "unavailable"), ran: "yes" });
});

test("a limit that is misspelt or out of range is refused by name", () => {
  const create = (limits: object) => () => createToolServer({ limits });
  expect(create({ maxConnection: 1 })).toThrow('Did you mean "maxConnections"?');
  expect(create({ maxMessageBytes: 100 })).toThrow("limits.maxMessageBytes must be a number from 16384 to 1073741824");
  for (const value of [0, -1, Number.NaN, Infinity, "5"]) {
    expect(create({ maxPendingCalls: value })).toThrow("limits.maxPendingCalls must be a number of at least 1");
  }
});
