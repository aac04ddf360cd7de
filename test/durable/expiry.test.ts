import { expect, onTestFinished, test, vi } from "vitest";
import { probe } from "../support/approvals.js";
import { heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { brief, callsOf, onEachStore, startSite } from "./site.js";

const HOUR = 3_600_000;

onEachStore((kind) => {
  test("an outcome expires after ttlMs, but the record of a running call does not", async () => {
    const site = await startSite(kind, { ttlMs: 300 });
    const old = await site.start();
    const [quick, slow] = [probe("quick"), heldTool("slow")];
    await site.listen("c1", { tools: [quick.tool, slow.tool] });
    void old.dispatch("c1", callsOf("slow"));
    const run = await slow.started();
    await until(async () => {
      await old.dispatch("c1", [{ id: "q", name: "quick" }], { turnId: "t2" });
      expect(quick.runs).toHaveLength(2);
    });
    await old.server("close");
    const next = await site.start();
    const outcomes = next.dispatch("c1", callsOf("slow"));
    await until(async () => expect(await next.server("unfinishedTurns")).toEqual([]));
    run.finish("written");
    expect([(await outcomes).map(brief), slow.runs.length]).toEqual([["written"], 1]);
  });
});

test("by default an outcome is kept for 24 hours, and an open call for that long after its deadline", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const start = Date.now();
  const site = await startSite("sqlite");
  const old = await site.start();
  const slow = heldTool("slow");
  await site.listen("c1", { tools: [slow.tool] });
  void old.dispatch("c1", callsOf("server_write", "slow"), { turnId: "t1", timeoutMs: 10 * HOUR });
  await slow.started();
  await old.server("close");
  const next = await site.start();
  const after = async (ms: number) => {
    vi.setSystemTime(start + ms);
    await next.dispatch("c1", callsOf("server_write"));
    return { runs: site.serverRuns("c1"), unfinished: (await next.server("unfinishedTurns")).length };
  };
  expect(await after(24 * HOUR - 1)).toEqual({ runs: 1, unfinished: 1 });
  expect(await after(24 * HOUR)).toEqual({ runs: 2, unfinished: 1 });
  // Its timeout, and the hour that an approval may add.
  expect(await after(35 * HOUR - 1)).toEqual({ runs: 2, unfinished: 1 });
  expect(await after(35 * HOUR)).toEqual({ runs: 2, unfinished: 0 });
});
