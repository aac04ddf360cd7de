import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startCli } from "../cli/start-cli.js";
import { startServer, until } from "../support/pair.js";
import { isRunning, sdkServer } from "./lending.js";

async function startHost(contents: string, trust = "full") {
  const root = mkdtempSync(join(tmpdir(), "toolferry-mcp-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const file = join(root, "mcp.json");
  writeFileSync(file, contents);
  const started = await startServer();
  const cli = startCli(["host", started.url, "--conversation", "c1", "--root", root, "--trust", trust, "--mcp", file]);
  return { ...started, cli };
}

const SERVERS = JSON.stringify({ mcpServers: { s: sdkServer(), bad: { command: "toolferry-no-such-program" } } });

test.each([
  ["SIGINT", 0],
  ["SIGKILL", null],
] as const)("lends MCP tools beside its own, and %s leaves no process", async (signal, exitCode) => {
  const { conversation, call, cli } = await startHost(SERVERS);
  await conversation.waitForListener({ tool: "s__state" });
  expect((await call("list")).ok).toBe(true);
  const pids = [(await call("s__state")).output.pid, (await call("s__fork")).text];
  expect(pids.map(isRunning)).toEqual([true, true]);
  cli.child.kill(signal);
  const { code, stdout } = await cli.ended;
  expect(code).toBe(exitCode);
  expect(stdout).toContain("s__state done");
  expect(stdout.match(/MCP server \w+ is down/g)).toEqual(["MCP server bad is down"]);
  await until(() => expect(pids.map(isRunning)).toEqual([false, false]));
});

test("the trust mode covers MCP tools", async () => {
  const { conversation, call, cli } = await startHost(SERVERS, "auto");
  await conversation.waitForListener({ tool: "s__state" });
  expect((await call("s__state")).error).toMatchObject({ code: "denied", ran: "no" });
  cli.child.kill();
  expect((await cli.ended).stdout).toContain("Denied, with nobody to ask: s__state");
});

test("a broken file stops the host before it connects", async () => {
  const { code, stdout, stderr } = await (await startHost("{ mcpServers }")).cli.ended;
  expect([code, stdout]).toEqual([1, ""]);
  expect(stderr).toContain("mcp.json, line 1, column 3: not valid JSON");
});
