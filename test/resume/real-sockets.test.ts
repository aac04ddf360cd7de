import { randomBytes } from "node:crypto";
import { appendFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join as joinPath } from "node:path";
import { defineTool } from "toolferry/client";
import { expect, onTestFinished, test } from "vitest";
import { startServer, until } from "../support/pair.js";
import { startProxy } from "../support/tcp-proxy.js";
import { heldTool, nextState, record } from "./rig.js";

/** Text that deflates by a quarter at most. A link that seems slow, as on a busy machine, has its text deflated. */
const noise = (length: number) => randomBytes(length * 0.75).toString("base64");

async function throughProxy(options: object, tools: unknown[], plan?: () => object) {
  const started = await startServer(options);
  const proxy = await startProxy(started.port, plan);
  const client = await started.join({ url: proxy.url });
  await client.listen("c1", { tools });
  return { ...started, proxy, client, states: record(client, "state") };
}

test.each(["both", "client", "server", "neither"])(
  "a line is appended, its reply is lost and %s told: one line, and the saved result",
  async (told) => {
    const folder = mkdtempSync(joinPath(tmpdir(), "toolferry-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const run = () => {
      appendFileSync(joinPath(folder, "log"), "line\n");
      proxy.cut(told);
      return "appended";
    };
    const options = { resumeWindowMs: 60_000, heartbeatMs: 100 };
    const { proxy, call, client } = await throughProxy(options, [defineTool({ name: "append", run })]);
    const back = nextState(client, "connected");
    expect((await call("append")).output).toBe("appended");
    expect([readFileSync(joinPath(folder, "log"), "utf8"), (await back).resumed]).toEqual(["line\n", true]);
  },
);

test("with no resume window, a client that reconnects ends the half-open socket that the server still has", async () => {
  const { tool, runs } = heldTool("write");
  const { proxy, call, client, server } = await throughProxy({ heartbeatMs: 3_600_000 }, [tool]);
  const outcome = call("write");
  await until(() => expect(runs).toHaveLength(1));
  proxy.cut("client");
  await nextState(client, "connected");
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  expect(server.stats()).toMatchObject({ connections: 1, listeners: 1 });
});

test("a large result that is cut between its chunks arrives whole", async () => {
  const text = noise(6_000_000);
  let runs = 0;
  const plans = [{ cut: { after: 3_000_000, direction: "toServer", told: "both" } }];
  const tools = [defineTool({ name: "dump", run: () => ++runs && text })];
  const { call, proxy } = await throughProxy({ resumeWindowMs: 60_000 }, tools, () => plans.shift() ?? {});
  expect([(await call("dump")).output === text, runs, proxy.cuts]).toEqual([true, 1, ["both"]]);
});

test("one message that takes ten heartbeats to upload is not taken for death", async () => {
  const tools = [defineTool({ name: "dump", run: () => noise(1_000_000) })];
  const { call, states } = await throughProxy({ heartbeatMs: 150 }, tools, () => ({ uploadRate: 6500 }));
  expect([(await call("dump")).output.length, states]).toEqual([1_000_000, []]);
});

test("an event loop that stalls for ten heartbeats, again and again, is not taken for the peer's death", async () => {
  const run = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
  const { call, states } = await throughProxy({ heartbeatMs: 50 }, [defineTool({ name: "stall", run })]);
  for (let n = 0; n < 3; n++) expect(await call("stall")).toMatchObject({ ok: true });
  expect(states).toEqual([]);
});
