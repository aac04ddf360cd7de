import { defineTool } from "toolferry/client";
import { adaptiveTimeouts } from "toolferry/extras";
import { defineTool as defineServerTool } from "toolferry/server";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { startAgent } from "./agent.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const HANG = 10_000_000;
const USUAL = 60_000;
const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
const sleeper = (name: string, traits = {}) =>
  defineTool({
    name,
    ...traits,
    async run({ ms, fail }: any) {
      await sleep(ms);
      if (fail) throw new Error("no");
    },
  });

async function start(options = {}, tools = [sleeper("work"), sleeper("rest")], server = {}, listen?: object) {
  const hooks = adaptiveTimeouts({ minSamples: 4, floorMs: 10, ...options });
  const agent = await startAgent(hooks, tools, { timeoutMs: USUAL, approvalTimeoutMs: 90_000, ...server }, listen);
  const take = async (ms: number, { name = "work", by = agent as any, fail = false, options = {} } = {}) => {
    let outcome;
    by.call(name, { ms, fail }, options).then((settled: unknown) => {
      outcome = settled;
    });
    await vi.advanceTimersByTimeAsync(0);
    while (!outcome) await vi.advanceTimersToNextTimerAsync();
    return outcome;
  };
  const teach = async (times: number[], how = {}) => {
    for (const ms of times) await take(ms, how);
  };
  const limit = async (how = {}) => {
    const outcome = await take(HANG, how);
    expect(outcome.error.code).toBe("timeout");
    return outcome.durationMs;
  };
  return { ...agent, take, teach, limit };
}
const FAST = [100, 100, 100, 100];

test("the usual timeout stands until there are enough successes", async () => {
  const { teach, limit } = await start();
  await teach([100, 100, 100]);
  await teach([1, 1, 1], { fail: true });
  expect(await limit()).toBe(USUAL);
});

test("by default it is three times the 95th percentile of 20 samples", async () => {
  const { teach, limit } = await start({ minSamples: undefined });
  await teach([9000, 200, ...Array(18).fill(100)]);
  expect(await limit()).toBe(600);
});

test.for([
  { options: { floorMs: undefined }, expected: 5000 },
  { options: { ceilingMs: 250 }, expected: 250 },
  { options: { multiplier: 5 }, expected: 500 },
])("with $options it is $expected ms", async ({ options, expected }) => {
  const { teach, limit } = await start(options);
  await teach(FAST);
  expect(await limit()).toBe(expected);
});

test("only recent samples count", async () => {
  const { teach, limit } = await start({ window: 4 });
  await teach([1000, 1000, 1000, 1000, ...FAST]);
  expect(await limit()).toBe(300);
});

test("each timeout doubles it up to the ceiling, and a window of successes ends that", async () => {
  const { teach, limit } = await start({ window: 4, ceilingMs: 1000 });
  await teach(FAST);
  expect([await limit(), await limit(), await limit(), await limit()]).toEqual([300, 600, 1000, 1000]);
  await teach(FAST);
  expect(await limit()).toBe(300);
});

test("a tool that has become slower times out once, not again and again", async () => {
  const { teach, take } = await start({ window: 40 });
  await teach(Array(40).fill(100));
  const results = [];
  for (let i = 0; i < 50; i++) results.push((await take(500)).ok);
  expect(results).toEqual([false, ...Array(49).fill(true)]);
});

test("samples belong to one tool in one conversation, until it is forgotten", async () => {
  const { teach, limit, other, conversation } = await start();
  await teach(FAST);
  expect([await limit({ by: other }), await limit({ name: "rest" }), await limit()]).toEqual([USUAL, USUAL, 300]);
  await conversation.forget();
  expect(await limit()).toBe(USUAL);
});

test.for([
  { traits: { interactive: true }, expected: 90_000 },
  { traits: { poller: true }, expected: USUAL },
  { traits: { timeoutMs: 7000 }, expected: 7000 },
])("a tool with $traits is left alone", async ({ traits, expected }) => {
  const { teach, limit } = await start({}, [sleeper("work", traits)]);
  await teach(FAST);
  expect(await limit()).toBe(expected);
});

test("a dispatch's own timeout wins", async () => {
  const { teach, limit } = await start();
  await teach(FAST);
  expect(await limit({ options: { timeoutMs: 2000 } })).toBe(2000);
});

const slowApproval = { trust: "ask", approve: () => sleep(5000).then(() => true) };

test("the wait for an approval is neither timed out nor sampled", async () => {
  const { teach, take, limit } = await start({}, undefined, {}, slowApproval);
  await teach(FAST);
  expect(await take(100)).toMatchObject({ ok: true, durationMs: 5100 });
  expect(await limit()).toBe(5300);
});

test("nor is that wait inside a server tool", async () => {
  const outer = defineServerTool({
    name: "outer",
    async run({ ms }: any, { conversation }) {
      await conversation.dispatch({ id: "1", name: "work", args: { ms: 50 } });
      await sleep(ms);
    },
  });
  const { teach, limit } = await start({}, undefined, { tools: [outer] }, slowApproval);
  await teach([50, 50, 50, 50], { name: "outer" });
  expect(await limit({ name: "outer" })).toBe(5300);
});

test.for([
  [{ floor: 1 }, 'no option "floor"'],
  [{ multiplier: 0.5 }, "multiplier must be a number from 1"],
  [{ window: 10 }, "minSamples (20) cannot be over window (10)"],
  [{ ceilingMs: 100 }, "floorMs (5000) cannot be over ceilingMs (100)"],
])("%j is refused", ([options, message]) => {
  expect(() => adaptiveTimeouts(options)).toThrow(message);
});
