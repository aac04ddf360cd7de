import { createServer } from "node:http";
import { anthropicToolResults, anthropicTools } from "toolferry/anthropic";
import { connect, defineTool } from "toolferry/client";
import { adaptiveTimeouts, finalAnswer, record, replay, skills, toolSearch } from "toolferry/extras";
import { httpHandler } from "toolferry/http";
import { mcpHandler } from "toolferry/mcp";
import { mcpHost } from "toolferry/mcp-host";
import { createWorkspace, osTools, terminalPrompts } from "toolferry/os";
import { redisStore } from "toolferry/redis";
import { createToolServer, memoryStore, ToolHook } from "toolferry/server";
import { sqliteStore } from "toolferry/sqlite";
import { createTestPair } from "toolferry/testing";
import { afterAll, expect, test } from "vitest";

const pair = await createTestPair({ server: { secret: "s".repeat(32) } });
const { server, conversation, client, listener, network } = pair;
afterAll(pair.close);

const url = "ws://127.0.0.1:1";
const call = { id: "1", name: "t" };
const tool = { name: "t", run() {} };
const handler = () => {};

const TAKE_OPTIONS: Record<string, (options: any) => unknown> = {
  createToolServer,
  memoryStore,
  sqliteStore,
  redisStore,
  osTools,
  createWorkspace,
  terminalPrompts,
  createTestPair,
  adaptiveTimeouts,
  finalAnswer,
  toolSearch,
  connect: (options) => connect({ url, ...options }),
  defineTool: (options) => defineTool({ ...tool, ...options }),
  ToolHook: (options) => new ToolHook(options),
  registerListener: (options) => new ToolHook().registerListener("c1", { send: handler, ...options }),
  record: (options) => record("unused.jsonl", options),
  replay: (options) => replay("unused.jsonl", options),
  skills: (options) => skills("unused", options),
  mcpHost: (options) => mcpHost({}, options),
  mcpHandler: (options) => mcpHandler(server, options),
  httpHandler: (options) => httpHandler(server, options),
  anthropicTools: (options) => anthropicTools(conversation, options),
  anthropicToolResults: (options) => anthropicToolResults(conversation, { content: [] }, options),
  attach: (options) => server.attach(createServer(), options),
  dispatch: (options) => conversation.dispatch(call, options),
  forward: (options) => conversation.forward(call, options),
  dispatchBatch: (options) => conversation.dispatchBatch([call], options),
  "client.listen": (options) => client.listen("c2", options),
  cut: (options) => network.cut(options),
};
for (const name of ["listen", "issueToken", "authenticate", "revoke", "unfinishedTurns", "close"]) {
  TAKE_OPTIONS[name] = (options) => server[name](options);
}
for (const name of ["tools", "waitForListener", "batch", "child"]) {
  TAKE_OPTIONS[name] = (options) => conversation[name](options);
}

test.each(Object.keys(TAKE_OPTIONS))("%s names an option that it does not have", async (name) => {
  await expect(async () => TAKE_OPTIONS[name]({ bogus: 1 })).rejects.toThrow('has no option "bogus"');
});

test.each([
  ["createToolServer", { onlyClientTools: "false" }, "onlyClientTools must be true or false"],
  ["createToolServer", { allowUnauthenticatedRemote: "true" }, "allowUnauthenticatedRemote must be true or false"],
  ["createToolServer", { tools: tool }, "tools must be a list"],
  ["createToolServer", { clientTools: { tool } }, "clientTools must be a list"],
  ["createToolServer", { hooks: { tools: tool } }, "hooks.tools must be a list"],
  ["createToolServer", { aliases: ["read"] }, "aliases must be an object"],
  ["listen", { host: true }, "host must be an address"],
  ["attach", { path: 1 }, "path must start with"],
  ["revoke", { subject: "a", token: "b" }, "either a subject or a token"],
  ["revoke", {}, "either a subject or a token"],
  ["unfinishedTurns", { conversationId: 1 }, "conversationId must be a string"],
  ["tools", { includeDeferred: "no" }, "includeDeferred must be true or false"],
  ["waitForListener", { signal: new AbortController() }, "signal must be an AbortSignal"],
  ["waitForListener", { tool }, "tool must be a string"],
  ["dispatch", { onProgress: true }, "onProgress must be a function"],
  ["registerListener", { watch: "no" }, "watch must be true or false"],
  ["registerListener", { can: "host" }, "can must be a list"],
  ["batch", { onOutcome: true }, "onOutcome must be a function"],
  ["connect", { url: new URL(url) }, "be a string"],
  ["connect", { token: Promise.resolve("t") }, "token must be a string, or a function"],
  ["connect", { reconnect: "false" }, "reconnect must be true or false"],
  ["connect", { socketOptions: "ca" }, "socketOptions must be an object"],
  ["client.listen", { watch: "yes" }, "watch must be true or false"],
  ["client.listen", { acceptRemoteApprovals: "true" }, "acceptRemoteApprovals must be true or false"],
  ["client.listen", { tools: { tool } }, "tools must be a list"],
  ["defineTool", { guarded: "false" }, "guarded must be true or false"],
  ["defineTool", { prepare: true }, "prepare must be a function"],
  ["cut", { silent: "no" }, "silent must be true or false"],
])("%s refuses %j", async (name, options, message) => {
  await expect(async () => TAKE_OPTIONS[name](options)).rejects.toThrow(message);
});

test("a first argument of the wrong kind is told what is wanted", async () => {
  expect(() => defineTool("t")).toThrow("takes one object");
  expect(() => server.attach(handler)).toThrow("a server of node:http");
  expect(() => httpHandler({})).toThrow("takes a createToolServer() server");
  await expect(conversation.dispatchBatch(call)).rejects.toThrow("a list of calls");
  await expect(anthropicTools("c1")).rejects.toThrow("server.conversation(id)");
  await expect(anthropicToolResults("c1", { content: [] })).rejects.toThrow("server.conversation(id)");
});

test.each([
  ["server", server, "callFinish", "callFinished"],
  ["conversation", conversation, "messages", "message"],
  ["hook", new ToolHook(), "lateReplies", "lateReply"],
  ["client", client, "status", "state"],
  ["listener", listener, "closed", "close"],
])("a %s refuses a misspelt event, and a handler that is no function", (_, emitter, misspelt, name) => {
  expect(() => emitter.on(misspelt, handler)).toThrow(new RegExp(`no event "${misspelt}".*${name}`));
  expect(() => emitter.on("toString", handler)).toThrow('no event "toString"');
  expect(() => emitter.on(name)).toThrow(`The handler of "${name}" must be a function.`);
});
