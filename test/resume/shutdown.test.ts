import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { createToolServer } from "toolferry/server";
import { expect, onTestFinished, test, vi } from "vitest";
import { startPair, until } from "../support/pair.js";
import { transpiled } from "../support/transpiled.js";
import { heldTool, nextState, pass, startRig } from "./rig.js";

test("a drain refuses new calls, ends with the last running one, and tells clients to reconnect", async () => {
  const { server, start, call, client } = await startRig();
  const { outcome, run } = await start();
  const closed = vi.fn();
  const closing = server.close({ drainMs: 60_000 }).then(closed);
  expect((await call()).error).toMatchObject({ code: "unavailable", ran: "no", retryable: true });
  await pass(30_000);
  expect(closed).not.toHaveBeenCalled();

  const told = nextState(client, "reconnecting");
  run.finish("done");
  await closing;
  expect([(await outcome).output, (await told).error.code]).toEqual(["done", "restarting"]);
});

test("a call that outlasts the drain fails, and its handler is aborted", async () => {
  const { server, start } = await startRig();
  const { outcome, run } = await start();
  const closing = server.close({ drainMs: 1000 });
  await pass(999);
  expect(run.signal.aborted).toBe(false);
  await pass(2);
  await closing;
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  expect(run.signal.aborted).toBe(true);
});

test("a client can resume during a drain to hand in its result", async () => {
  const { server, start, network } = await startRig();
  const { outcome, run } = await start();
  network.cut({ stayDown: true });
  const closing = server.close({ drainMs: 60_000 });
  run.finish("done");
  await pass(1000);
  network.restore();
  await pass(10_000);
  await closing;
  expect((await outcome).output).toBe("done");
});

test("a second close cuts a drain short", async () => {
  const { server, start } = await startRig();
  const { outcome } = await start();
  await Promise.all([server.close({ drainMs: 60_000 }), server.close()]);
  expect((await outcome).error.ran).toBe("maybe");
});

test("clients find the server that takes over the port, and listen again", async () => {
  const { tool, runs } = heldTool("write");
  const options = { resumeWindowMs: 60_000 };
  const { server, port, client } = await startPair({ tools: [tool], server: options });
  const back = nextState(client, "connected");
  await server.close({ drainMs: 1000 });
  const successor = createToolServer(options);
  onTestFinished(() => successor.close());
  await successor.listen({ port });
  expect(await back).toEqual({ state: "connected", resumed: false });
  const outcome = successor.conversation("c1").dispatch({ id: "call_1", name: "write" });
  await until(() => runs[0].finish("done"));
  expect((await outcome).output).toBe("done");
});

test("after close, in any state, no timer or socket is left and the process exits by itself", async () => {
  const script = transpiled("test/resume/open-and-close.ts");
  const { stdout } = await promisify(execFile)(process.execPath, [script], { timeout: 50_000 });
  expect(JSON.parse(stdout)).toEqual({ outcomes: ["disconnected", "disconnected"], timers: 0 });
});
