import { once } from "node:events";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { connect } from "toolferry/client";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { readConfig } from "../../cli/serve/config.js";
import { answerOf } from "../http/start-api.js";
import { answering } from "../support/held-tool.js";
import { RawClient } from "../support/raw-client.js";
import { startServe } from "../support/serve.js";
import { folderWith } from "./folder-with.js";
import { startCli } from "./start-cli.js";

const toolsFor = async (url: string, token: string) =>
  (await answerOf(fetch(`${url}/v1/conversations/demo/tools`, { headers: { authorization: `Bearer ${token}` } }))).body;

test("JSON may have comments and a byte-order mark, its store is beside it, and flags win", async () => {
  const text = '\uFEFF// ours\r\n{ "spool": true, /* a */ "resumeWindowMs": 1000, "store": "a.db", }';
  const at = folderWith({ "c.json": text });
  const serve = await startServe(["--config", at("c.json"), "--resume-window", "2m"]);
  expect(serve.printed.stdout).toContain("resume window: 120 s");
  expect(await toolsFor(serve.url, serve.agentToken)).toMatchObject([{ name: "read_result" }]);
  expect(existsSync(at("a.db"))).toBe(true);
});

test("allowedOrigins does not shut out the console", async () => {
  const at = folderWith({ "c.json": '{ "allowedOrigins": ["http://localhost:3000"] }' });
  const serve = await startServe(["--config", at("c.json")]);
  const openFrom = (origin: string) => {
    const socket = new WebSocket(serve.wsUrl, { origin });
    return once(socket, "open").then(() => socket.close());
  };
  await openFrom(serve.url);
  await expect(openFrom("http://localhost:3001")).rejects.toThrow("403");
});

test("an editor's $schema is ignored, and ~ is the home folder", async () => {
  const at = folderWith({ "c.json": '{ "$schema": "./schema.json", "store": "~/a.db" }' });
  expect(await readConfig(at("c.json"))).toEqual({ store: join(homedir(), "a.db") });
});

test("mcp holds the MCP route's options", async () => {
  const at = folderWith({ "c.json": '{ "mcp": { "structuredOutput": false } }' });
  const serve = await startServe(["--config", at("c.json")]);
  const client = await connect({ url: serve.wsUrl, token: serve.clientToken });
  onTestFinished(() => client.close());
  await client.listen("demo", { tools: [answering("count", { total: 7 })] });
  const response = await fetch(`${serve.url}/v1/conversations/demo/mcp`, {
    method: "POST",
    headers: {
      authorization: `Bearer ${serve.agentToken}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
    },
    body: '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"count"}}',
  });
  const answer = await response.text();
  expect(answer).toContain("total");
  expect(answer).not.toContain("structuredContent");
});

test("a module can authenticate by itself, and its timers do not keep the server from stopping", async () => {
  const module = `setInterval(() => {}, 1000);
    export default { authenticate: ({ token }) => token === "key" && { subject: "a", conversations: "*", can: ["dispatch"] } };`;
  const serve = await startServe(["--config", folderWith({ "c.mjs": module })("c.mjs")]);
  expect(await toolsFor(serve.url, "key")).toEqual([]);
  expect(await toolsFor(serve.url, await serve.token("demo", ["dispatch"]))).toMatchObject({
    error: { code: "unauthorized" },
  });
  serve.child.kill();
  expect((await serve.ended).code).toBe(0);
});

test.each([
  ['{ "timeoutMS": 5 }', 'Did you mean "timeoutMs"?'],
  ['{ "authenticate": null }', "authenticate must be a function"],
  ['{ "store": "postgres://u:hunter2@127.0.0.1/db" }', "redis://"],
  ['{ "mcp": { "structuredOutpt": false } }', 'mcp has no option "structuredOutpt". Did you mean'],
  [`{ "store": "redis://:hunter2@\${HOST}" }`, "store has a variable"],
  ['{ "store": {} }', "store must be"],
])("%s does not start", async (text, cause) => {
  const ended = await startCli(["serve", "--port", "0", "--config", folderWith({ "c.json": text })("c.json")]).ended;
  expect(ended).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
  expect(ended.stderr).not.toContain("hunter2");
});

test.each([
  ["c.json", '{\n  "a": 1\n  "b": 2 }', "It is not JSON: comma expected at line 3, column 3."],
  ["c.json", '{ "store": null }', "store must be a path or a URL."],
  ["c.json", '{ "store": "$HOME/a.db" }', "store has a variable"],
  ["c.json", '{ "store": "%APPDATA%/a.db" }', "store has a variable"],
  ["c.json", '{ "store": "data\\tools.db" }', "store has a control character"],
  ["c.mjs", Buffer.from('export default { store: "é" };', "latin1"), "It is not UTF-8"],
  ["c.json", "[]", "It must hold an object"],
  ["c.json", '{ "policy": { "rules": [], "rules": [] } }', '"rules" is given a second time at line 1, column 28.'],
  ["c.json", Buffer.from('{ "store": "é" }', "latin1"), "It is not UTF-8"],
  ["c.json", Buffer.from('{ "store": "a" }', "utf16le"), "It is not UTF-8"],
  ["c.json", '{ "secret": "x" }', "Put the secret in TOOLFERRY_SECRET"],
  ["c.json", '{ "port": 1 }', "Give port as --port."],
  ["c.mjs", "export const timeoutMs = 5;", "Its default export must be an object"],
  ["missing.json", "", "There is no such file."],
])("%s with %j is refused by name", async (name, text, cause) => {
  const path = folderWith({ [name.replace("missing", "other")]: text })(name);
  await expect(readConfig(path)).rejects.toThrow(`${path}: ${cause}`);
});

test("quotas apply to each subject", async () => {
  const at = folderWith({ "c.json": '{ "quotas": { "maxConnections": 1 } }' });
  const serve = await startServe(["--config", at("c.json")]);
  const client = await connect({ url: serve.wsUrl, token: serve.clientToken });
  onTestFinished(() => client.close());
  const second = await RawClient.open(serve.wsUrl);
  second.send({ type: "Hello", token: serve.clientToken });
  expect(await second.closed).toEqual({ code: 4429, reason: expect.stringContaining("quotas.maxConnections = 1") });
});
