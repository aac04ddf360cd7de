import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { defineTool } from "toolferry/client";
import { expect, onTestFinished, test } from "vitest";
import { startServer, until } from "../support/pair.js";
import { transpiled } from "../support/transpiled.js";
import { next } from "./rig.js";

const HOST = transpiled("test/resume/host.ts");
const HOUR = 3_600_000;

async function startHost(options: object, clockOffset: number) {
  const started = await startServer(options);
  const host = spawn(process.execPath, [HOST, started.url, String(clockOffset)], {
    stdio: ["pipe", "inherit", "inherit"],
  });
  onTestFinished(() => void host.kill("SIGKILL"));
  await started.conversation.waitForListener({ timeoutMs: 50_000 });
  const stopped = () =>
    until(() => expect(String(execFileSync("ps", ["-o", "state=", "-p", String(host.pid)]))).toMatch(/^T/));
  return { ...started, host, stopped };
}

test.each([HOUR, -HOUR])("a client whose clock is off by %i ms wakes, and starts no expired call", async (offset) => {
  const { call, host, stopped } = await startHost({}, offset);
  await call("sleep");
  await stopped();
  const [expired, wanted] = [call("write", { n: 1 }, { timeoutMs: 300 }), call("write", { n: 2 })];
  expect((await expired).error).toMatchObject({ code: "timeout", ran: "maybe" });
  host.kill("SIGCONT");
  expect((await wanted).output).toEqual([2]);
});

test("a frozen client delays no other, is found dead, and resumes when it thaws", async () => {
  const { call, host, stopped, server, join, conversation } = await startHost(
    { heartbeatMs: 300, resumeWindowMs: 60_000 },
    0,
  );
  await (await join()).listen("c1", { tools: [defineTool({ name: "ping", run: () => "pong" })] });
  host.kill("SIGSTOP");
  await stopped();
  const waiting = call("write", { n: 1 });
  // More than the kernel will buffer for it.
  const stuck = call("write", { n: 2, padding: "x".repeat(20_000_000) }, { timeoutMs: 500 });
  expect((await call("ping")).output).toBe("pong");
  expect((await stuck).error.code).toBe("timeout");
  await until(async () => expect((await conversation.listeners())[0].connected).toBe(false));

  host.kill("SIGCONT");
  expect((await waiting).output).toEqual([1]);
  expect((await call("write", { n: 3 })).output).toEqual([1, 3]);
  const [left, exit] = [next(server, "listenerLeft"), once(host, "exit")];
  host.stdin.end();
  expect([(await left).reason, await exit]).toEqual(["closed", [0, null]]);
});
