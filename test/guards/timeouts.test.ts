import { expect, test } from "vitest";
import { after, hangs, scripted, startFaked } from "./start-guards.js";

const guards = { timeouts: { network: 2000, read: 1000 } };
const NETWORK = { category: "network" };

test.each([
  ["its category", NETWORK, {}, {}, 2000],
  ["its effect, for want of a category", {}, {}, {}, 1000],
  ["its effect, for want of a listed category", { category: "constructor" }, {}, {}, 1000],
  ["the server, for want of both", { effect: "write" }, {}, {}, 300_000],
  ["the tool before its category", { ...NETWORK, timeoutMs: 5000 }, {}, {}, 5000],
  ["a hook before its category", NETWORK, { hooks: { beforeCall: () => ({ timeoutMs: 4000 }) } }, {}, 4000],
  ["the dispatch before its category", NETWORK, {}, { timeoutMs: 3000 }, 3000],
  ["the wait for a person, if it is a question", { ...NETWORK, interactive: true }, {}, {}, 3_600_000],
])("a call's timeout comes from %s", async (_, traits, server, options, ms) => {
  const { call } = await startFaked({ guards, ...server }, [scripted("tool", hangs, traits).tool]);
  expect(await after(ms, call("tool", {}, options))).toMatchObject({ durationMs: ms, error: { code: "timeout" } });
});

test("it holds for a server tool too", async () => {
  const { call } = await startFaked({ guards, tools: [scripted("tool", hangs, NETWORK).tool] });
  expect(await after(2000, call("tool"))).toMatchObject({ durationMs: 2000, error: { code: "timeout" } });
});
