import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { decodeJwt } from "jose";
import { connect } from "toolferry/client";
import { expect, onTestFinished, test } from "vitest";
import { answerOf, curl, curlPath } from "../http/start-api.js";
import { answering, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { redisServer, startRedis } from "../support/redis.js";
import { ROOT } from "../support/run-example.js";
import { SECRET, startServe } from "../support/serve.js";
import { transpiled } from "../support/transpiled.js";
import { reader } from "../terminal/terminal.js";
import { folderWith } from "./folder-with.js";
import { startCli } from "./start-cli.js";

/** As in a clone. The paths are absolute, so that the printed `host` line works in any folder. */
const FROM_SOURCE = [
  "--import",
  pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href,
  join(ROOT, "cli/main.ts"),
];

async function lend(serve, ...tools) {
  const client = await connect({ url: serve.wsUrl, token: serve.clientToken });
  onTestFinished(() => client.close());
  await client.listen("demo", { tools });
}

const post = (serve, body: object, token = serve.agentToken) =>
  answerOf(
    fetch(`${serve.url}/v1/conversations/demo/calls`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    }),
  );

const health = (serve) => answerOf(fetch(`${serve.url}/healthz`));

test.skipIf(!curlPath)("the printed lines work, and serve and host carry a file read for curl and MCP", async () => {
  const conversation = "it's $HOME/é";
  const serve = await startServe(["--conversation", conversation], { TOOLFERRY_SECRET: "" }, FROM_SOURCE);
  const cwd = folderWith({ "note.txt": "ferried across\n" })();
  const host = spawn("sh", ["-c", serve.hostLine], { cwd, detached: true });
  const hostEnded = once(host, "close");
  onTestFinished(async () => void (process.kill(-host.pid) && (await hostEnded)));
  let shown = "";
  for (const stream of [host.stdout, host.stderr]) stream.on("data", (data) => (shown += data));
  await reader(() => shown).see(`Connected to conversation ${conversation}.`);

  const pasted = await promisify(execFile)("sh", ["-c", serve.curlLine], { env: { ...process.env, no_proxy: "*" } });
  expect(JSON.parse(pasted.stdout)).toMatchObject({ ok: true, text: "note.txt" });

  const routes = `${serve.url}/v1/conversations/${encodeURIComponent(conversation)}`;
  const authorization = `Bearer ${serve.agentToken}`;
  const read = '{"id":"r","name":"read","args":{"path":"note.txt"}}';
  const { body } = await curl(`${routes}/calls`, "-H", `Authorization: ${authorization}`, "-d", read);
  expect(JSON.parse(body)).toMatchObject({ ok: true, text: expect.stringContaining("ferried across") });

  const mcp = new Client({ name: "test", version: "1" });
  await mcp.connect(
    new StreamableHTTPClientTransport(new URL(`${routes}/mcp`), { requestInit: { headers: { authorization } } }),
  );
  onTestFinished(() => mcp.close());
  expect((await mcp.listTools()).tools.map((tool) => tool.name)).toContain("read");
  const result = await mcp.callTool({ name: "read", arguments: { path: "note.txt" } });
  expect(result.content).toMatchObject([{ type: "text", text: expect.stringContaining("ferried across") }]);

  const link = new URLSearchParams(new URL(serve.consoleLink).hash.slice(1));
  expect(link.get("conversation")).toBe(conversation);
  expect(decodeJwt(link.get("token")).can).toEqual(["answer", "watch", "send", "dispatch"]);
  expect((await fetch(serve.consoleLink)).headers.get("content-type")).toContain("text/html");

  // With the MCP client's stream still open.
  serve.child.kill();
  expect(await serve.ended).toMatchObject({ code: 0, stderr: expect.stringContaining("export TOOLFERRY_SECRET=") });
});

test("the host line uses the short name where that is this program", async () => {
  const at = folderWith();
  symlinkSync(transpiled("cli/main.ts"), at("toolferry"));
  const serve = await startServe([], { PATH: `${at()}:${process.env.PATH}` });
  expect(serve.hostLine).toBe(
    `TOOLFERRY_TOKEN=${serve.clientToken} toolferry host ${serve.wsUrl} --conversation demo --root .`,
  );
});

test("SIGTERM lets a running call finish, even with a long answer, and takes no new one", async () => {
  const serve = await startServe();
  const slow = heldTool("slow");
  await lend(serve, slow.tool);
  expect(await health(serve)).toEqual({ status: 200, body: { status: "ok" } });
  const running = post(serve, { id: "a", name: "slow" });
  await slow.started();
  serve.child.kill();
  await serve.see("Draining");
  expect(await health(serve)).toEqual({ status: 503, body: { status: "draining" } });
  expect((await post(serve, { id: "b", name: "slow" })).body.error).toMatchObject({ code: "unavailable", ran: "no" });
  slow.runs[0].finish("x".repeat(8e6));
  expect((await running).body.output).toHaveLength(8e6);
  expect(await serve.ended).toMatchObject({ code: 0, stderr: "" });
});

test("a call that outlasts --drain still gets its outcome", async () => {
  const serve = await startServe(["--drain", "50ms"]);
  const slow = heldTool("slow");
  await lend(serve, slow.tool);
  const running = post(serve, { id: "a", name: "slow" });
  await slow.started();
  serve.child.kill();
  expect((await running).body.error).toMatchObject({ ran: "maybe" });
  expect((await serve.ended).code).toBe(0);
});

test("/metrics counts calls, and names no conversation, subject or tool", async () => {
  const serve = await startServe();
  await lend(serve, answering("private_tool", "hush"));
  await post(serve, { calls: [{ name: "private_tool" }, { name: "made_up_1" }, { name: "made_up_2" }] });
  const text = await (await fetch(`${serve.url}/metrics`)).text();
  expect(text.split("\n")).toEqual(
    expect.arrayContaining([
      "toolferry_listeners 1",
      'toolferry_calls_total{outcome="ok"} 1',
      'toolferry_calls_total{outcome="unknown_tool"} 2',
      'toolferry_call_running_seconds_bucket{le="+Inf"} 3',
      "toolferry_call_running_seconds_count 3",
    ]),
  );
  expect(text).toMatch(/^(# (HELP|TYPE) \w+ .+\n|\w+(\{(outcome|le)="[\w.+]+"\})? [\d.e-]+\n)+$/);
  expect(text).not.toMatch(/demo|private_tool|made_up|hush|agent|client/);
});

test("with SQLite and a secret, a token and an outcome outlive a restart", async () => {
  const args = ["--store", folderWith()("calls.db")];
  const first = await startServe(args);
  await lend(first, answering("once", "recorded"));
  const call = { id: "a", name: "once", turnId: "t1" };
  expect((await post(first, call)).body.text).toBe("recorded");
  first.child.kill();
  expect((await first.ended).code).toBe(0);
  const second = await startServe([...args, "--quiet"]);
  expect((await post(second, call, first.agentToken)).body.text).toBe("recorded");
  expect(second.printed.stdout).toMatch(/^Listening on .*\n$/);
});

test.skipIf(!redisServer)("/healthz follows Redis, whose password is never printed", async () => {
  const redis = await startRedis({ password: "hunter2" });
  const serve = await startServe(["--store", redis.url], { TOOLFERRY_SECRET: "" });
  expect((await health(serve)).status).toBe(200);
  await redis.stop();
  expect(await health(serve)).toEqual({ status: 503, body: { status: "store_down" } });
  await redis.restart();
  await until(async () => expect((await health(serve)).status).toBe(200));
  serve.child.kill();
  const { code, stdout, stderr } = await serve.ended;
  expect([code, stderr]).toEqual([0, expect.stringContaining("After a restart")]);
  expect(stdout + stderr).not.toContain("hunter2");
});

test("token needs only the secret, and only an agent's token dispatches", async () => {
  const token = (role: string, secret = `${SECRET}\n`) =>
    startCli(["token", "--conversation", "demo", "--role", role], { env: { TOOLFERRY_SECRET: secret } }).ended;
  const [agent, client, none] = await Promise.all([token("agent"), token("client"), token("agent", "")]);
  expect(none).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining("If the server generated its own") });
  expect(decodeJwt(agent.stdout.trim()).can).toEqual(["dispatch", "watch"]);
  expect(decodeJwt(client.stdout.trim()).can).toEqual(["host", "answer", "watch", "send"]);
  const serve = await startServe();
  expect((await post(serve, { id: "a", name: "x" }, agent.stdout.trim())).status).toBe(200);
  expect((await post(serve, { id: "a", name: "x" }, client.stdout.trim())).status).toBe(403);
  const again = await startCli(["serve", "--port", String(serve.port)]).ended;
  expect(again).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining("The port is in use") });
});

test.each([
  [["serve", "--port", "http"], "from 0 to 65535"],
  [["serve", "--host", ""], "must not be empty"],
  [["serve", "--resume-window", "60"], "a number and a unit"],
  [["token", "--conversation", "c1", "--role", "admin"], "client, agent"],
  [["token", "--conversation", "c1", "--role", "agent", "--ttl", "31d"], "from 1s to 30d"],
])("%j exits with 2 and says why", async (args, cause) => {
  expect(await startCli(args).ended).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
});
